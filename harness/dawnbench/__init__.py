"""A refereed benchmark of the time and cost to train a model to a target, and to serve it."""
