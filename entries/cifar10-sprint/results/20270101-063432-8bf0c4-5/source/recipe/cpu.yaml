# @package _global_
samples: 490000
batch_size: 384
muon: {lr: 0.11, momentum: 0.7, rounds: 3}
compile: false
checkpoints: [0.92, 0.96] # and the last step
