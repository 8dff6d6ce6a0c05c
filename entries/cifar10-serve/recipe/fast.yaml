# @package _global_
# Each image gets one view. While it stays uncertain, it gets 2 and then 6 views in all.
views: [1, 2, 6]
caught: 0.95 # This fraction of the early answers that more views would change get those views.
