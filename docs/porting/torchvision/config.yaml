task: cifar10
epochs: 10 # any option of the script's parser, by its name in `args`

smoke:
  epochs: 1
