"""Getting the most from a CPU or a GPU in PyTorch."""

import ctypes
import platform
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def training_dtype(device: str, mixed_precision: bool) -> torch.dtype:
    """The 16-bit type that the device computes natively, else float32: emulating one is slower."""
    if not mixed_precision:
        return torch.float32
    if device == "cuda":
        ampere_or_later = torch.cuda.get_device_capability()[0] >= 8
        return torch.bfloat16 if ampere_or_later else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def set_up_cpu(threads: int) -> None:
    """Use this many threads (0: one for each core), and keep freed memory for the next step."""
    if threads:
        torch.set_num_threads(threads)
    # By default glibc unmaps each large tensor, and the next step faults its pages in again.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, 2**31 - 1)


def set_up_training(seed: int, cpu_threads: int) -> None:
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    set_up_cpu(cpu_threads)


def set_up_prediction(cpu_threads: int) -> None:
    """Predict in full float32: coarser rounding would let the batch's shape change an answer."""
    torch.backends.cudnn.allow_tf32 = False
    set_up_cpu(cpu_threads)


def to_device(array: NDArray[Any], device: str) -> Tensor:
    """Copy an array to the device without waiting for the work that is queued there."""
    tensor = torch.tensor(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device == "cuda" else tensor
