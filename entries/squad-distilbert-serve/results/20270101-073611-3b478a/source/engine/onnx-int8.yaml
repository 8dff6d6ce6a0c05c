# ONNX Runtime with int8 matrix products.
name: onnx-int8
fuse_attention: false # it is no faster on short rows
