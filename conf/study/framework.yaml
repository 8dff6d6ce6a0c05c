# make study STUDY=framework
# One network and recipe in both. Default is float32 at the recipe's batch; tuned is mixed
# precision, where the device has it, and twice the batch and rate.
title: PyTorch and TensorFlow, default and tuned
entry: cifar10-resnet
overrides: recipe=seed entry.depth=56 target=0.93 runs=3 seed=1
thresholds: [0.8, 0.9, 0.92]
points:
  PyTorch default: entry.mixed_precision=false
  PyTorch tuned: entry.batch_size=256 entry.optimizer.lr=0.2
  TensorFlow default: cifar10-resnet-tf entry.mixed_precision=false
  TensorFlow tuned: cifar10-resnet-tf entry.batch_size=256 entry.optimizer.lr=0.2

small:
  overrides: recipe=small target=0.35 runs=2 seed=1 smoke_first=false
  thresholds: [0.25, 0.3]
  points:
    PyTorch default: entry.mixed_precision=false
    PyTorch tuned: entry.batch_size=128 entry.optimizer.lr=0.2
    TensorFlow default: cifar10-resnet-tf entry.mixed_precision=false
    TensorFlow tuned: cifar10-resnet-tf entry.batch_size=128 entry.optimizer.lr=0.2
