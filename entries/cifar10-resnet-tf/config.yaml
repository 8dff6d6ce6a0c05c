# make entry ENTRY=cifar10-resnet-tf
# What all recipes share. The rest is in recipe/fast.yaml (the default) and recipe/seed.yaml.
defaults:
  - _self_
  - optimizer: muon_adam
  - recipe: fast

task: cifar10

width: 1 # multiplies the network's channels, such as by 0.5
batch_size: 128 # The optimisers' rates are for this size, except that of muon_adam.
crop_padding: 4
clip_norm: 0 # no clipping

stochastic_depth: false
last_survival: 0.5 # with stochastic depth, the chance that the last block runs in a step

mixed_precision: true # on a GPU, and on a CPU that has bfloat16 instructions
cpu_threads: 0 # 0 is one thread for each core. On a busy machine, fewer are far faster.

smoke:
  cpu_threads: 1
  epochs: 0.25
  batch_size: 16
  checkpoints:
    first: 0.125
