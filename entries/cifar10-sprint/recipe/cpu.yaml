# @package _global_
samples: 490000
batch_size: 384
muon: {lr: 0.12, momentum: 0.7, rounds: 4}
compile: false
checkpoints: [0.85, 0.9, 0.95] # and the last step
