# @package _global_
# The fast recipe with larger batches. On a GPU, an LSTM's time hardly grows with the batch size.
defaults:
  - fast
  - _self_

model:
  dropout: 0.2
epochs: 10
batch_size: 256
optimizer:
  lr: 0.006
schedule:
  warmup: 0.05
weight_average: 0.996

checkpoints:
  every: 1
