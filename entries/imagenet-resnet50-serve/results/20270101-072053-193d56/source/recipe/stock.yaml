# @package _global_
# The model as it was published.
size: 224
