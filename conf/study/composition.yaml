# make study STUDY=composition
# Speed-ups together gain less than their product, and can cost accuracy (Coleman et al. 2017).
title: Speed-ups, alone and combined
entry: cifar10-resnet
overrides: recipe=seed entry.depth=56 gpus=1 target=0.9 runs=3 seed=1 # Adam may reach 0.9 too
thresholds: [0.8, 0.92, 0.93]
points:
  baseline: ""
  Adam: optimizer=adam
  8 GPUs: gpus=8 entry.batch_size=1024
  stochastic depth: entry.stochastic_depth=true
combine:
  Adam and 8 GPUs: [Adam, 8 GPUs]
  Adam and stochastic depth: [Adam, stochastic depth]
  8 GPUs and stochastic depth: [8 GPUs, stochastic depth]
  all three: [Adam, 8 GPUs, stochastic depth]

small: # speed-ups that a CPU and a few hundred steps can show
  overrides: recipe=small target=0.3 runs=2 seed=1 smoke_first=false
  thresholds: [0.25, 0.35]
  points:
    baseline: ""
    Muon: optimizer=muon
    weight average: entry.weight_average=0.9
    shorter cycle: entry.epochs=0.19
  combine:
    all three: [Muon, weight average, shorter cycle]
