"""Captures a function as a CUDA graph, which launches all its kernels with one call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

WARM_UP_CALLS = 3


@dataclass(frozen=True)
class Replay:
    function: Callable[..., Tensor]
    """This keeps the function's tensors alive, because a graph stores only their addresses."""
    graph: torch.cuda.CUDAGraph
    arguments: list[Tensor]
    output: Tensor

    def __call__(self, *given: Tensor) -> Tensor:
        for argument, value in zip(self.arguments, given, strict=True):
            argument.copy_(value)
        self.graph.replay()
        return self.output


def captured(
    function: Callable[..., Tensor], *examples: Tensor, pool: Any = None
) -> Callable[..., Tensor]:
    """Warm `function` up on `examples`, and capture it as a CUDA graph for those shapes.

    `function` must not copy values to the host. Each replay overwrites the tensor that the previous
    replay returned. Graphs with the same `pool` (from `torch.cuda.graph_pool_handle()`) share
    memory, so a replay may also overwrite the outputs of the other graphs.
    """
    arguments = [example.clone() for example in examples]
    stream = _side_stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # kernels are compiled and chosen in the first calls
        for _ in range(WARM_UP_CALLS):
            function(*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool, stream):
        output = function(*arguments)
    return Replay(function, graph, arguments, output)


@cache
def _side_stream() -> torch.cuda.Stream:
    """All graphs share one stream, because PyTorch reuses freed memory only within a stream."""
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]
