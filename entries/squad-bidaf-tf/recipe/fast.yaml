# @package _global_
# The paper's layers, with less work for each question and fewer passes over the data.

model:
  hidden: 96 # fills whole vector registers, which 100 does not
  bottleneck: 192 # projects the attention's 768 outputs down to this width; 0 turns it off
  exact_match: true # tells the model which words of the passage are in the question
  dropout: 0.05 # A run of so few epochs hardly overfits.
  locked_dropout: true # one mask for all tokens of a passage

epochs: 2.5
batch_size: 32
batch_by_passage: true # a passage's questions share a batch, and it is encoded once for them all
length_jitter: 4 # tokens by which the lengths within a batch may differ
answer_occurrences: 8 # F1 compares text, so any occurrence of the answer is right

optimizer:
  name: adam
  lr: 0.003
schedule:
  shape: one_cycle
  warmup: 0.02
clip_norm: 5
weight_average: 0.998 # checkpoints hold this moving average of the weights; 0 turns it off

checkpoints:
  every: 0.25
