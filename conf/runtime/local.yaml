# Host processes. They can read anything that you can, so their results are unranked.
defaults: [auto, _self_]
name: local
