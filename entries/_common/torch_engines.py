"""The engines that stay in PyTorch."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Array = NDArray[Any]
Forward = Callable[[Array], Array]
WARM_UP_CALLS = 3


def eager(model: nn.Module, device: str) -> Forward:
    model.to(device)

    @torch.inference_mode()
    def forward(array: Array) -> Array:
        output: Tensor = model(torch.tensor(array, device=device))
        return output.cpu().numpy()

    return forward


def graphed(model: nn.Module, device: str) -> Forward:
    """Float16, with all kernels launched by one call. A shape's first input records its graph."""
    torch.backends.cudnn.benchmark = True
    model.to(device, torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
    graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
    # The graphs can share their memory, as each output is copied out before the next replay.
    pool = torch.cuda.graph_pool_handle()
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def record(array: Array) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        given = torch.tensor(array, device=device)
        given = given.half() if given.is_floating_point() else given
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # kernels are chosen in the first calls
            for _ in range(WARM_UP_CALLS):
                model(given)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, stream):
            output = model(given).float()
        return graph, given, output

    @torch.inference_mode()
    def forward(array: Array) -> Array:
        if array.shape not in graphs:
            graphs[array.shape] = record(array)
        graph, given, output = graphs[array.shape]
        given.copy_(torch.tensor(array))
        graph.replay()
        return output.cpu().numpy()

    return forward
