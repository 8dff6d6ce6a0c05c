"""Launching all of a function's GPU kernels with one call."""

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
    """Kept for the tensors that it holds: a graph knows only their addresses."""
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
    """`function` as a CUDA graph, for arguments shaped like `examples`, on which it is run first.

    It must not read from the GPU. Each call overwrites the tensor that the last one returned.
    Graphs with one `pool`, a `torch.cuda.graph_pool_handle()`, share their memory, so a call may
    also overwrite what the others returned.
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
    """One for all graphs, as freed memory is only used again on its own stream."""
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]
