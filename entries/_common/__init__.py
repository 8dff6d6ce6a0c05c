"""Code that several reference entries share.

An entry that uses one framework must not import a module that needs the other. The `keras_*`
modules import TensorFlow. The `torch_*` modules, the engines, `cuda_graphs`, `muon` and
`sprint_network` import PyTorch. The rest import neither.
"""
