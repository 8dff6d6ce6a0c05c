# @package _global_
# The paper's layers, with less work for each question and fewer passes over the data.

model:
  hidden: 96 # fills whole vector registers, which 100 does not
  bottleneck: 192 # projects the attention's 768 outputs down to this width; 0 turns it off
  exact_match: true # tells the model which words of the passage are in the question
  residual: true # a shortcut around each modelling layer whose input is as wide as its output
  dropout: 0 # A run of so few epochs hardly overfits.
  locked_dropout: true # one mask for all tokens of a passage

epochs: 2
batch_size: 128
windows: # Until this share of the steps, a question gets only so many tokens around its answer.
  - {tokens: 32, until: 0.4}
  - {tokens: 48, until: 0.8}
  - {tokens: 96, until: 1}
batch_by_passage: false # With true, a whole passage is encoded once for all its questions.
length_jitter: 4 # tokens by which the lengths within a batch may differ
answer_occurrences: 8 # F1 compares text, so any occurrence of the answer is right

optimizer:
  name: muon_adam
  lr: 0.006 # of Adam, which updates the biases, embeddings and outputs
  ratio: 5 # Muon updates the other matrices, at this multiple of that rate.
  muon_decay: 0.05 # as in AdamW
  momentum: 0.9
  rounds: 3 # of the Newton-Schulz iteration
schedule:
  shape: one_cycle
  warmup: 0.02
clip_norm: 5
weight_average: 0.98 # checkpoints hold this moving average of the weights; 0 turns it off

checkpoints:
  first: 1.6
  every: 0.1
