# @package _global_
# One view of each image; then, while it is in doubt, up to each of the other counts.
views: [1, 2, 6]
caught: 0.95 # of the early answers that all views would overturn, the share that is to go on
