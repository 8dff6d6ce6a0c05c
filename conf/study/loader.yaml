# make study STUDY=loader
# One recipe, fed by each loader. A library's conversion is off the clock, and in each result.
title: Data loaders
entry: imagenet-resnet
overrides: task=imagenette runs=3 seed=1
thresholds: [0.7, 0.8, 0.85]
points:
  PyTorch: loader=pytorch
  default: loader=default
  TorchData: loader=torchdata
  DALI: loader=dali
  FFCV: loader=ffcv
  tf.data: loader=tfdata
  WebDataset: loader=webdataset
  Squirrel: loader=squirrel
  LitData: loader=litdata
  Deep Lake: loader=deeplake

small: # crops of 32 pixels, so that on a CPU the model leaves the loader a share of the time
  overrides: >-
    task=imagenette recipe=small target=0.25 runs=2 seed=1 smoke_first=false
    entry.epochs=6 entry.checkpoints.every=1 entry.optimizer.lr=0.05
    entry.sizes.first=32 entry.sizes.last=32 entry.validation.resize=36 entry.validation.crop=32
  thresholds: [0.15, 0.2]
