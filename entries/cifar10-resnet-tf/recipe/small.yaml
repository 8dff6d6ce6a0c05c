# @package _global_
# A few seconds of one CPU core, for the small studies. It ends near 40%, far below the target.
defaults:
  - override /optimizer: momentum

depth: 8
width: 0.5
batch_size: 64
cpu_threads: 1
epochs: 0.29 # just short of the sixth checkpoint, so that the last one takes its place
schedule:
  shape: one_cycle
  warmup: 0.2

crop_padding: 0 # no image is seen twice
cutout: 0
label_smoothing: 0.0
weight_average: 0
predict_mirrored: false

checkpoints:
  first: 0.05
  every: 0.05
