"""Classifying photographs that are kept as files: ImageNet, and Imagenette, its small sample."""
