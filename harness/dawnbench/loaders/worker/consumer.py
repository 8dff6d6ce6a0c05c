"""The model of the loader benchmark: a small convolutional network, the same for every loader."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn


def training_step(shape: tuple[int, ...], classes: int, device: str) -> Callable[[Any, Any], None]:
    """Return a warmed-up function that takes one SGD step on uint8 images and their labels."""
    torch.set_num_threads(1)  # like the thread that feeds a GPU; the loader gets the other cores
    patch = max(shape[1] // 16, 1)  # whatever the images' size, the body sees about 16 x 16
    layers: list[nn.Module] = [nn.Conv2d(3, 16, patch, patch)]
    for width in (16, 32):
        layers += (nn.Conv2d(width, 2 * width, 3, 2, 1), nn.GroupNorm(4, 2 * width), nn.ReLU())
    layers += (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))
    model = nn.Sequential(*layers).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step(images: Any, labels: Any) -> None:
        pixels = torch.as_tensor(images).to(device).permute(0, 3, 1, 2) / 255
        truths = torch.as_tensor(labels).to(device, torch.int64)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(pixels), truths).backward()  # type: ignore[no-untyped-call, unused-ignore]
        optimizer.step()

    step(np.zeros(shape, np.uint8), np.zeros(shape[0], np.int64))
    return step
