# @package _global_
# ResNet-50 for one short cycle, on small images for most of it.

depth: 50 # or 18 or 152
zero_branches: true
epochs: 32
batch_size: 512
micro_batch_size: 256 # The most images in one pass on a device, to fit 16 GB. 0 is no limit.
optimizer:
  name: sgd
  lr: 0.85
  momentum: 0.9
  weight_decay: 0.0001
decay_norms: false # whether batch norms and biases have weight decay too
schedule:
  shape: one_cycle
  warmup: 0.1

sizes: # of the training crops: `first` pixels, growing to `last` over this part of the run
  first: 160
  last: 192
  growing: [0.7, 0.85]
smallest_crop: 0.08 # as a share of the photograph's area
label_smoothing: 0.1

# The host scales the shorter side to `resize`, and cuts out the middle `crop` x `crop`. Random
# crops magnify objects in training, so a network does best on larger images than it trained on.
validation:
  resize: 288
  crop: 256
predict_mirrored: true # adds the logits of the mirror image, at twice the work

checkpoints: # after 1/4, 1/2, 1, 2, 3 ... epochs, and at the end
  first: 0.25
  every: 1
