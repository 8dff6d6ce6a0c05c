# UCI's 1,797 handwritten digits, shipped with the harness.
implementation: dawnbench.tasks.digits.Digits
metric: top1
target: 0.97
time_limit: 300
batch_size: 500
fingerprint: b8c1ab1b2a36c32050402f5f24c80068eb40c73b2c1f109fed46ba6c4febbc2a
audit:
  alter: dawnbench.tasks.altering.pixels
  thin: dawnbench.tasks.thinning.arrays
  ceiling: 0.9
