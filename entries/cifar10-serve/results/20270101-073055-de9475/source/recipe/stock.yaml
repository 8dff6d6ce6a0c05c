# @package _global_
# The same views of every image.
views: [2]
