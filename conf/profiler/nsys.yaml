# NVIDIA Nsight Systems. CPU sampling is off, since it needs privileges that a container lacks.
defaults: [framework, _self_]

name: nsys
command: [nsys, profile, "--trace=cuda,nvtx,osrt", --sample=none, --cpuctxsw=none, "--output={folder}/report"]
install: >-
  Install the Nsight Systems command line (the package nsight-systems-cli, from
  developer.nvidia.com/nsight-systems) in the entry's Dockerfile, or on PATH for a local run.
