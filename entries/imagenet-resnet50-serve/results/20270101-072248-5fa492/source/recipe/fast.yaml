# @package _global_
# 62% of the stock pixels.
size: 176
