# @package _global_
# Large batches of whole passages. On a GPU, an LSTM's time hardly grows with the batch size.

model: # fast.yaml explains the keys.
  hidden: 96
  bottleneck: 192
  exact_match: true
  residual: false
  dropout: 0.2
  locked_dropout: true

epochs: 10
batch_size: 256
windows: []
batch_by_passage: true
length_jitter: 4
answer_occurrences: 8

optimizer:
  name: adam
  lr: 0.006
schedule:
  shape: one_cycle
  warmup: 0.05
clip_norm: 5
weight_average: 0.996
