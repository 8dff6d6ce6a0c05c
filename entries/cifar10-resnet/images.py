"""Normalises and augments a whole batch at once, on the batch's device."""

import torch
import torch.nn.functional as F
from torch import Tensor

# These are over all three channels of CIFAR-10. Batch norm makes per-channel values needless.
MEAN, DEVIATION = 120.7, 64.2


def normalise(images: Tensor) -> Tensor:
    """Convert uint8 (B, H, W, 3) to normalised float (B, 3, H, W) in channels-last layout."""
    return ((images.float() - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def crop_and_flip(images: Tensor, padding: int) -> Tensor:
    """Pad (B, H, W, 3) with black, cut a random H x W from each and mirror half, in one gather."""
    count, size, device = len(images), images.shape[1], images.device
    padded = F.pad(images, (0, 0, padding, padding, padding, padding))
    corners = torch.randint(2 * padding + 1, (2, count, 1), device=device)
    rows, columns = corners + torch.arange(size, device=device)  # (B, H) and (B, W)
    columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    image = torch.arange(count, device=device)
    return padded[image[:, None, None], rows[:, :, None], columns[:, None, :]]


def cut_out(images: Tensor, side: int) -> Tensor:
    """Paint one random square grey in each of (B, H, W, 3) (DeVries and Taylor 2017)."""
    count, size, device = len(images), images.shape[1], images.device
    corners = torch.randint(size - side + 1, (2, count, 1), device=device)
    distances = torch.arange(size, device=device) - corners
    rows, columns = (distances >= 0) & (distances < side)  # (B, H) and (B, W)
    return images.masked_fill(rows[:, :, None, None] & columns[:, None, :, None], round(MEAN))
