# make study STUDY=stochastic-depth
# Skipping blocks makes a step cheaper. Does it also shorten the way to the target?
title: Stochastic depth
entry: cifar10-resnet
overrides: recipe=seed entry.depth=56 target=0.93 runs=3 seed=1
thresholds: [0.8, 0.9, 0.92]
points:
  every block: entry.stochastic_depth=false
  last block 80%: entry.stochastic_depth=true entry.last_survival=0.8
  last block 50%: entry.stochastic_depth=true entry.last_survival=0.5

small: # depth 20, to have blocks to skip
  overrides: recipe=small target=0.3 runs=2 seed=1 smoke_first=false entry.depth=20
  thresholds: [0.2, 0.25]
