# make study STUDY=batch-size
# Convergence, throughput and time to accuracy each favour another size (Coleman et al. 2017).
title: Batch size, with the rate tuned for each
entry: cifar10-resnet
overrides: recipe=seed entry.depth=56 target=0.93 runs=3 seed=1
thresholds: [0.8, 0.9, 0.92]
tune: [entry.optimizer.lr]
points:
  batch 32: entry.batch_size=32 entry.optimizer.lr=0.0125,0.025,0.05
  batch 256: entry.batch_size=256 entry.optimizer.lr=0.1,0.2,0.4
  batch 2048: entry.batch_size=2048 entry.optimizer.lr=0.4,0.8,1.6

small: # the largest batch has 57 steps, and ends near 35%
  overrides: recipe=small target=0.3 runs=2 seed=1 smoke_first=false
  thresholds: [0.2, 0.25]
  points:
    batch 16: entry.batch_size=16 entry.optimizer.lr=0.03,0.1
    batch 64: entry.batch_size=64 entry.optimizer.lr=0.1,0.3
    batch 256: entry.batch_size=256 entry.optimizer.lr=0.1,0.3
