# make entry ENTRY=imagenet-resnet50-serve
# The baseline is ARGS='recipe=stock engine=onnx'.
defaults:
  - _self_
  - recipe: fast
  - engine: openvino-int8

by_device:
  cuda: [engine=cuda-graphs]

task: imagenet
cpu_threads: 0 # 0 is one for each core
training_items: 128 # int8 takes each layer's range from these; their labels are not used

assets:
  model:
    huggingface: microsoft/resnet-50
    revision: 34c2154c194f829b11125337b98c8f5f9965ff19
    files: [model.safetensors]

validation: # the whole middle square
  resize: ${size}
  crop: ${size}
  interpolation: bicubic

smoke:
  cpu_threads: 1
  training_items: 8
  size: 64
  assets: {model: null}
