name: adam
lr: 0.001
weight_decay: 0.0005
