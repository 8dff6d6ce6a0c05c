# @package _global_
# make entry ENTRY=imagenet-resnet ARGS='recipe=seed'
# DAWNBench's 2017 seed entry.

depth: 152
zero_branches: false
epochs: 90
batch_size: 256
micro_batch_size: 64 # The most images in one pass on a device, to fit 16 GB. 0 is no limit.
optimizer:
  name: sgd
  lr: 0.1
  momentum: 0.9
  weight_decay: 0.0001
decay_norms: true
schedule:
  shape: stages
  lengths: [30, 30, 30]
  factors: [1, 0.1, 0.01]

sizes:
  first: 224
  last: 224
  growing: [0, 1]
smallest_crop: 0.08
label_smoothing: 0.0

validation:
  resize: 256
  crop: 224
predict_mirrored: false

checkpoints: # 0.7 GB each, so one for every epoch would come close to the task's cap
  first: 0.25
  every: 2
