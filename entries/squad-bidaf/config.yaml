# make entry ENTRY=squad-bidaf
# What all recipes share. The rest is in recipe/: fast (the default on a CPU), gpu and seed.
defaults:
  - _self_
  - recipe: fast

by_device:
  cuda: [recipe=gpu]

task: squad

glove_dim: 100 # 50, 100, 200 or 300
assets:
  glove: glove.6B.${glove_dim}d.txt

model:
  char_dim: 8
  char_filters: 100
  char_window: 5
  highway_layers: 2

word_letters: 16 # the character CNN reads this many bytes of a word
longest_passage: 400 # tokens; longer passages are left out of training, and never cut in prediction
longest_answer: 20 # tokens, in prediction

mixed_precision: true # on a GPU, and on a CPU that has bfloat16 instructions
cpu_threads: 0 # 0 is one thread for each core. On a busy machine, fewer are far faster.

checkpoints: # after `first` epochs, then at gaps that double up to `every`, and at the end
  first: 0.125
  every: 1

smoke:
  cpu_threads: 1
  epochs: 1
  batch_size: 16
  checkpoints:
    first: 0.5
