# @package _global_
# make entry ENTRY=imagenet-resnet ARGS='task=imagenette'
# The fast recipe, scaled to Imagenette's 9,469 photographs of 160 pixels.
defaults:
  - fast
  - _self_

depth: 18
epochs: 60
batch_size: 64
optimizer:
  lr: 0.1
  weight_decay: 0.0005

sizes:
  first: 96
  last: 128
smallest_crop: 0.35

validation:
  resize: 176
  crop: 160

checkpoints:
  first: 1
  every: 4
