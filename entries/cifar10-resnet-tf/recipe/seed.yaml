# @package _global_
# make entry ENTRY=cifar10-resnet-tf ARGS='recipe=seed'
# DAWNBench's 2017 seed entry.
defaults:
  - override /optimizer: momentum

depth: 164
epochs: 185
schedule: # with the optimiser's 0.1, the rates are 0.01, 0.1, 0.01 and 0.001
  shape: stages
  lengths: [5, 90, 45, 45]
  factors: [0.1, 1, 0.1, 0.01]

cutout: 0
label_smoothing: 0.0
weight_average: 0
predict_mirrored: false

checkpoints:
  first: 0.25
  every: 1
