# make entry ENTRY=cifar10-sprint
# What both recipes share. The rest is in recipe/, and the default follows the device.
defaults:
  - _self_
  - recipe: cpu

by_device:
  cpu: [recipe=cpu]
  cuda: [recipe=gpu]

task: cifar10

widths: [64, 256, 320]
depths: [2, 2, 2]
pooling: {maximum: 0.5, mean: 1} # their weights in the features that the head sees

# `warmup`, `averaging`, `until`, `learn_until`, `start` and `checkpoints` are fractions of the
# run's steps.
warmup: 0.02
averaging: 0.027 # Checkpoints hold a moving average of the weights with this time constant.
sizes: # a square of `crop` pixels is scaled to `side`
  - {crop: 26, side: 20, until: 0.2}
  - {crop: 28, side: 24, until: 0.55}
  - {crop: 32, side: 32, until: 1}
learn_until: [0.8, 1, 1] # Each block is frozen at this point of the run.
skipping: # From `start` on, an epoch skips each of the `easiest` images with this `chance`.
  start: 0.25
  easiest: 0.55
  chance: 0.75

shift: 3 # pixels each way
jitter: 0.13 # of brightness and contrast
smoothing: 0.2
# These are scaled for a loss that is summed over the batch.
sgd: {bias_lr: 0.055, head_lr: 0.6, momentum: 0.85, decay: 1.2e-6}

# In prediction an image gets more views until its best logit leads the second by `sure`.
views: [1, 2, 10]
sure: [2.0, 1.0]

fourier: true # On a CPU and uncompiled, train with convolutions in the frequency domain.
mixed_precision: true # on a GPU, and on a CPU that has bfloat16 instructions
cpu_threads: 0 # 0 is one thread for each core. On a busy machine, fewer are far faster.

smoke:
  cpu_threads: 1
  widths: [8, 16, 16]
  samples: 320
  batch_size: 16
  checkpoints: []
  compile: false
