name: rmsprop
lr: 0.001
alpha: 0.9 # the decay of the mean squared gradient
weight_decay: 0.0005
