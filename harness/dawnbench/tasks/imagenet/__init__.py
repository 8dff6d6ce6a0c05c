"""Image classification from JPEG files: ImageNet, and its small subset Imagenette."""
