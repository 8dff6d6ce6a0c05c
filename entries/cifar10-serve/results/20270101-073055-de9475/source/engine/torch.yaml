# Plain PyTorch in float32, on the CPU or a GPU.
name: torch
