# @package _global_
# Larger batches fill a GPU, and need more samples. Not tuned on one.
samples: 550000
batch_size: 1024
muon: {lr: 0.17, momentum: 0.65, rounds: 4}
compile: true
checkpoints: [] # the last step alone
