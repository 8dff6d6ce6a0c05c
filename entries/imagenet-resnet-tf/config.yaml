# make entry ENTRY=imagenet-resnet-tf
# What all recipes share. The rest is in recipe/: fast (the default), seed, imagenette and small.
defaults:
  - _self_
  - recipe: fast

task: imagenet # or imagenette
by_task:
  imagenette: [recipe=imagenette]

width: 1 # multiplies the published network's channels, such as by 0.5
clip_norm: 0 # no clipping
weight_average: 0 # No moving average is needed, because the learning rate falls to zero.

mixed_precision: true # on a GPU, and on a CPU that has bfloat16 instructions
cpu_threads: 0 # The model and the decoder each get this many threads; 0 is one for each core.

smoke:
  cpu_threads: 1
  depth: 18
  epochs: 0.125
  batch_size: 16
  sizes: {first: 32, last: 64}
  validation: {resize: 72, crop: 64}
  checkpoints:
    first: 0.0625
