"""The inference engines that run in PyTorch: eager mode and CUDA graphs."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from _common.cuda_graphs import captured

Array = NDArray[Any]
Forward = Callable[[Array], Array]


def eager(model: nn.Module, device: str) -> Forward:
    model.to(device)

    @torch.inference_mode()
    def forward(array: Array) -> Array:
        output: Tensor = model(torch.tensor(array, device=device))
        return output.cpu().numpy()

    return forward


def graphed(model: nn.Module, device: str) -> Forward:
    """Run the model in float16 as a CUDA graph. The first input of each shape captures a graph."""
    torch.backends.cudnn.benchmark = True
    model.to(device, torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
    graphs: dict[tuple[int, ...], Callable[..., Tensor]] = {}
    # The graphs can share their memory, as each output is copied out before the next replay.
    pool = torch.cuda.graph_pool_handle()

    def in_half(given: Tensor) -> Tensor:
        output: Tensor = model(given.half() if given.is_floating_point() else given)
        return output.float()

    @torch.inference_mode()
    def forward(array: Array) -> Array:
        given = torch.tensor(array)
        if array.shape not in graphs:
            graphs[array.shape] = captured(in_half, given.to(device), pool=pool)
        return graphs[array.shape](given).cpu().numpy()

    return forward
