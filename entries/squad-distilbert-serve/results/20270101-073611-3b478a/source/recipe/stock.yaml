# @package _global_
# The model as it was published.
whole_passage: true
