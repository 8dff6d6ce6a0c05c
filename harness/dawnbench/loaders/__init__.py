"""Data loaders: the `loader=` plug-in of a run, and the benchmark that compares them."""
