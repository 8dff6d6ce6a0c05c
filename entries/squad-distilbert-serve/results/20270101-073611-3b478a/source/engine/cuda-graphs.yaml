# Float16 on a GPU, replayed as a CUDA graph.
name: cuda-graphs
