# PyTorch only.
name: muon
lr: 0.02 # of Muon, which updates the convolutions' weights
other_lr: 0.1 # of SGD with Nesterov momentum, which updates the rest
momentum: 0.9
weight_decay: 0.0005
