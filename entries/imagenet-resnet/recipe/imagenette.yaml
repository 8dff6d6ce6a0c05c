# @package _global_
# make entry ENTRY=imagenet-resnet ARGS='task=imagenette'
# ResNet-18 at half width, with Muon, for Imagenette's 9,469 photographs of 160 pixels.

depth: 18 # fast.yaml explains the keys.
width: 0.5
zero_branches: true
epochs: 30
batch_size: 128
micro_batch_size: 256
optimizer:
  name: muon_adam
  lr: 0.006 # of Adam, which updates the batch norms and the classifier
  ratio: 10 # Muon updates the convolutions, at this multiple of that rate.
  fixed_norm: true # of the filters, in place of weight decay
  momentum: 0.7
  rounds: 3 # of the Newton-Schulz iteration
decay_norms: false
schedule:
  shape: one_cycle
  warmup: 0.03

sizes:
  first: 96
  last: 128
  growing: [0.7, 0.85]
smallest_crop: 0.2
label_smoothing: 0.15

validation:
  resize: 176
  crop: 160
predict_mirrored: true

checkpoints: # after 3.5, 7, 14 and 28 epochs, and at the end
  first: 3.5
  every: 15
