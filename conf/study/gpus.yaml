# make study STUDY=gpus
# Each GPU keeps 128 images, so the whole batch grows with their number, and the rate with it.
title: Several GPUs
entry: cifar10-resnet
overrides: recipe=seed entry.depth=56 target=0.93 runs=3 seed=1
thresholds: [0.8, 0.9, 0.92]
points:
  1 GPU: gpus=1 entry.batch_size=128 entry.optimizer.lr=0.1
  2 GPUs: gpus=2 entry.batch_size=256 entry.optimizer.lr=0.2
  4 GPUs: gpus=4 entry.batch_size=512 entry.optimizer.lr=0.4
  8 GPUs: gpus=8 entry.batch_size=1024 entry.optimizer.lr=0.8

small: # processes of one thread stand in for the GPUs
  overrides: recipe=small target=0.35 runs=2 seed=1 smoke_first=false device=cpu
  thresholds: [0.25, 0.3]
  points:
    1 rank: gpus=1 entry.batch_size=64 entry.optimizer.lr=0.1
    2 ranks: gpus=2 entry.batch_size=128 entry.optimizer.lr=0.2
