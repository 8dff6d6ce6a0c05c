"""Code that several reference entries use. Only `torch_*` and `keras_*` import a framework."""
