# make entry ENTRY=cifar10-serve
# The baseline is ARGS='recipe=stock engine=onnx'.
defaults:
  - _self_
  - recipe: fast
  - engine: openvino-int8

by_device:
  cuda: [engine=cuda-graphs]

task: cifar10
cpu_threads: 0 # 0 is one for each core
least_margin: 2.0 # An image always gets more views while its summed logits lead by less.
training_items: 4000 # for the thresholds and int8's ranges; their labels are not used

assets:
  model: {entry: cifar10-sprint, run: null} # null: the newest run that reached 94%, or a new one

smoke:
  cpu_threads: 1
  training_items: 8
