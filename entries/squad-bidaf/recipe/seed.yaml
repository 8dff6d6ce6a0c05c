# @package _global_
# make entry ENTRY=squad-bidaf ARGS='recipe=seed'
# The hyperparameters of DAWNBench's 2017 seed entry, on the model as the paper describes it.

model:
  hidden: 100
  bottleneck: 0
  exact_match: false
  residual: false
  dropout: 0.2
  locked_dropout: false

epochs: 13.7 # 20,000 steps of 60 out of 87,599 questions
batch_size: 60
windows: [] # whole passages
batch_by_passage: false
length_jitter: 4
answer_occurrences: 1 # only the one that the data marks

optimizer:
  name: adam
  lr: 0.001
schedule: # a constant rate
  shape: stages
  lengths: [1]
  factors: [1]
clip_norm: 0 # no clipping
weight_average: 0.999
