# @package _global_
# The fast recipe, with its SGD, scaled to Imagenette. It is untuned.
# The small setting of the study `loader` starts from it.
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
