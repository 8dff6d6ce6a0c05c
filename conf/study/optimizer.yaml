# make study STUDY=optimizer
title: Optimisers
entry: cifar10-resnet
overrides: recipe=seed entry.depth=56 target=0.93 runs=3 seed=1
thresholds: [0.8, 0.9, 0.92]
tune: [entry.optimizer.lr]
points:
  momentum: optimizer=momentum entry.optimizer.lr=0.05,0.1
  Nesterov: optimizer=nesterov entry.optimizer.lr=0.05,0.1
  Adam: optimizer=adam entry.optimizer.lr=0.001,0.003
  RMSProp: optimizer=rmsprop entry.optimizer.lr=0.001,0.003
  Muon: optimizer=muon entry.optimizer.lr=0.01,0.02

small: # one rate each. So short a run wants higher ones of Adam and RMSProp
  overrides: recipe=small target=0.35 runs=2 seed=1 smoke_first=false
  thresholds: [0.25, 0.3]
  points:
    momentum: optimizer=momentum entry.optimizer.lr=0.1
    Nesterov: optimizer=nesterov entry.optimizer.lr=0.1
    Adam: optimizer=adam entry.optimizer.lr=0.01
    RMSProp: optimizer=rmsprop entry.optimizer.lr=0.005
    Muon: optimizer=muon entry.optimizer.lr=0.02
