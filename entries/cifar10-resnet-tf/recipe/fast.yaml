# @package _global_
# A shallow, wide network for one short cycle.

depth: 16 # WRN-16-4. Or 8, 20, 56, 110 or 164, which are narrow and need more epochs
epochs: 24
schedule:
  shape: one_cycle
  warmup: 0.2

cutout: 8 # the side of a grey square; 0 turns it off
label_smoothing: 0.1
weight_average: 0.99 # checkpoints hold this moving average of the weights; 0 turns it off
predict_mirrored: true # adds the logits of the mirror image, at twice the work

checkpoints: # after 1/4, 1/2, 1, 2, 4, 6 ... epochs, and at the end
  first: 0.25
  every: 2
