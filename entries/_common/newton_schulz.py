"""The constants of Muon (Jordan et al. 2024) that PyTorch and Keras entries share."""

from collections.abc import Sequence

# Each Newton-Schulz iteration applies this odd polynomial to the singular values. It is steep at
# zero, so it converges quickly, but only to values near 1.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
NARROWEST = 32


def is_hidden_matrix(shape: Sequence[int]) -> bool:
    """Whether `muon_adam` gives a weight to Muon: it takes filters, and matrices that are wide.

    Narrow matrices are embeddings or outputs.
    """
    return len(shape) == 4 or (len(shape) == 2 and min(shape) >= NARROWEST)
