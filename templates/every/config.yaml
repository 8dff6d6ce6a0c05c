task: $task

features: $features
classes: $classes
hidden: 256
epochs: 20
batch_size: 128
learning_rate: 0.05
momentum: 0.9

# Merged over the above for a smoke run, which has only a few hundred made-up items.
smoke:
  epochs: 2
