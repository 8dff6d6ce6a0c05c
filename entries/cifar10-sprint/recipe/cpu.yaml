# @package _global_
samples: 450000
batch_size: 320
muon: {lr: 0.11, momentum: 0.7, rounds: 3}
compile: false
checkpoints: [0.8] # and the last step
