# @package _global_
# Only the likely sentences are read.
whole_passage: false
