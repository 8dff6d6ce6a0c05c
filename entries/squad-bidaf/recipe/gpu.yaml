# @package _global_
# The fast recipe in batches that fill a GPU, where an LSTM's time hardly grows with their size.
defaults:
  - fast
  - _self_

epochs: 10
batch_size: 256
optimizer:
  lr: 0.006 # twice the rate for four times the batch
schedule:
  warmup: 0.05
weight_average: 0.996 # over as many questions as 0.999 is for batches of 64
