# @package _global_
# A shallow network that pools early, for one short cycle.

depth: 11 # or 16 (WRN-16-4); or 8, 20, 56, 110 or 164, which are narrow and need more epochs
epochs: 14
batch_size: 384
schedule:
  shape: one_cycle
  warmup: 0.03

crop_padding: 3
cutout: 0 # the side of a grey square; 0 turns it off
label_smoothing: 0.2
weight_average: 0.95 # checkpoints hold this moving average of the weights; 0 turns it off
predict_mirrored: true # adds the logits of the mirror image, at twice the work

checkpoints: # after 1.65, 3.3, 6.6 and 13.2 epochs, then every 8, and at the end
  first: 1.65
  every: 8
