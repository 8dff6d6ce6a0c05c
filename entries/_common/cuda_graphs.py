"""Launching all of a function's GPU kernels with one call."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALLS = 3


def captured(function: Callable[..., Tensor], *examples: Tensor) -> Callable[..., Tensor]:
    """`function` as a CUDA graph, for arguments shaped like `examples`, on which it is run first.

    It must not read from the GPU. Each call overwrites the tensor that the last one returned.
    """
    arguments = [example.clone() for example in examples]
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # kernels are compiled and chosen in the first calls
        for _ in range(WARM_UP_CALLS):
            function(*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        output = function(*arguments)

    def replay(*given: Tensor) -> Tensor:
        for argument, value in zip(arguments, given, strict=True):
            argument.copy_(value)
        graph.replay()
        return output

    return replay
