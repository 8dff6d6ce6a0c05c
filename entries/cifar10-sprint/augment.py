"""Augments a whole batch on its device. One resampling shifts, mirrors and shrinks it."""

import torch
import torch.nn.functional as F
from _common.sprint_network import normalise
from torch import Tensor

from dawnbench.entry import Config


def resample(images: Tensor, shifts: Tensor, mirrors: Tensor, crop: int, side: int) -> Tensor:
    """Cut a square of `crop` pixels from each of (B, 3, H, H), and scale it to `side`.

    `shifts` is each square's (B, 2) offset from the centre. `mirrors` is (B,), and -1 mirrors.
    """
    centres = (2 * torch.arange(side, device=images.device) + 1) / side - 1  # from -1 to 1
    centres = centres * (crop / images.shape[-1])
    across, down = (shifts * (2 / images.shape[-1])).T[:, :, None, None]
    x, y = centres * mirrors[:, None, None] + across, centres[:, None] + down
    grid = torch.stack([x.expand(-1, side, -1), y.expand(-1, -1, side)], dim=3)
    moved = F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return moved.contiguous(memory_format=torch.channels_last)


def augment(images: Tensor, mirrors: Tensor, crop: int, side: int, config: Config) -> Tensor:
    """uint8 (B, 32, 32, 3) to (B, 3, side, side), with a random shift, brightness and contrast."""
    count, device = len(images), images.device
    shifts = torch.randint(-config.shift, config.shift + 1, (count, 2), device=device)
    brightness, contrast = config.jitter * (2 * torch.rand(2, count, 1, 1, 1, device=device) - 1)
    moved = resample(normalise(images), shifts, mirrors, crop, side)
    return moved.add_(brightness).mul_(1 + contrast)
