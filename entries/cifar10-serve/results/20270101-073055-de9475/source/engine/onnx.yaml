# ONNX Runtime in float32.
name: onnx
