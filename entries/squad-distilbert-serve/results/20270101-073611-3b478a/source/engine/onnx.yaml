# ONNX Runtime in float32.
name: onnx
fuse_attention: true # with its optimiser for transformers
