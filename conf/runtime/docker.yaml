# Containers, or an error.
defaults: [auto, _self_]
name: docker
