"""Code that several reference entries use. Only the modules named `torch_*` import a framework."""
