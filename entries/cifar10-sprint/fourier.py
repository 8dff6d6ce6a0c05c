"""3 x 3 convolution through the discrete Fourier transform, written as matrix products.

A convolution is one product at each frequency. On a 7 x 7 map that takes 96 multiplications for
each pair of channels, where the direct sum takes 441. The transforms are orthogonal, so unlike
Winograd's they hardly amplify the rounding of bfloat16.

Maps are (H, W, B, C), so a transform is one small matrix times the whole batch, with no copy.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

WHOLE_SIDE = 7  # Up to this side, one matrix for both axes is faster than one for each.


class Transform(NamedTuple):
    """A linear map from a square of pixels to the factors of the products.

    `down` transforms the columns, and gives a real and an imaginary row for each frequency.
    `across` transforms each such pair of rows. Without `down`, `across` does both at once.
    """

    down: Tensor | None  # (2 * frequencies, side)
    across: Tensor  # (frequencies, factors, 2 * side), or (all factors, side * side)

    def apply(self, maps: Tensor) -> Tensor:
        """(side, side, B, C) to (factors, B, C)."""
        if self.down is None:
            rows = maps.reshape(self.across.shape[-1], -1)
        else:
            rows = (self.down @ maps.flatten(1)).view(len(self.across), 2 * len(maps), -1)
        return (self.across @ rows).view(-1, *maps.shape[2:])

    def apply_transposed(self, products: Tensor, side: int) -> Tensor:
        """(factors, B, C) to (side, side, B, C)."""
        rows = self.across.mT @ products.view(*self.across.shape[:-1], -1)
        maps = rows if self.down is None else self.down.T @ rows.view(len(self.down), -1)
        return maps.view(side, side, *products.shape[1:])


def _waves(frequencies: NDArray[Any], period: int, places: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.exp(-2j * np.pi * np.outer(frequencies, places) / period))


@cache
def _transforms(side: int, kept: int, dtype: torch.dtype) -> tuple[Transform, ...]:
    """Return the transforms of the input and the filter, and the transpose of the output's."""
    width = side + 1  # The transform wraps around, so one line of zeros pads both edges.
    half = (width + 1) // 2
    # With the frequencies down shifted by a half, the second half of the spectrum is exactly the
    # conjugate of the first, and is left out.
    axes = (np.arange(half) + 0.5, 2 * half), (np.arange(width), width)

    def transform(places: NDArray[Any], parts: list[complex], scale: float = 1) -> Transform:
        """Each factor is the real part of the spectrum times one of `parts`."""
        down, across = (_waves(frequencies, period, places) for frequencies, period in axes)
        down = np.stack([down.real, down.imag], axis=1)  # (half, 2, places)
        across = scale * np.kron(np.outer(parts, [1, 1j]), across).real
        if len(places) <= WHOLE_SIDE:
            whole = np.einsum("fpx,hpy->hfyx", across.reshape(len(across), 2, -1), down)
            return Transform(None, torch.tensor(whole, dtype=dtype).reshape(-1, len(places) ** 2))
        first, second = (torch.tensor(matrix, dtype=dtype) for matrix in (down, across))
        return Transform(first.flatten(0, 1), second.repeat(half, 1, 1))

    # Gauss's rule multiplies complex numbers with three real products. `parts` has its
    # coefficients. The filter's places are negated, because PyTorch's convolution is a correlation.
    return (
        transform(np.arange(side), [1 - 1j, 1, -1j]),
        transform(-np.arange(-1, 2), [1, -1 - 1j, 1 - 1j]),
        transform(np.arange(kept), [1 - 1j, -1j, -1], 1 / (half * width)),
    )


def convolve(maps: Tensor, filters: Tensor, kept: int) -> Tensor:
    """Convolve (side, side, B, inputs), padded with zeros, with (3, 3, inputs, outputs).

    Return the first `kept` rows and columns, as (kept, kept, B, outputs).
    """
    of_maps, of_filters, of_output = _transforms(len(maps), kept, maps.dtype)
    return of_output.apply_transposed(of_maps.apply(maps) @ of_filters.apply(filters), kept)
