"""Sets up PyTorch for a CPU or a GPU: precision, threads, ranks and copies to the device."""

import ctypes
import platform
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from dawnbench.entry import Training


def training_dtype(device: str, mixed_precision: bool) -> torch.dtype:
    """Return the device's native 16-bit type, or float32, which is faster than emulating one."""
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


def set_up_training(run: Training) -> None:
    """Select the GPU, join the process group and seed PyTorch.

    Every rank gets the same seed, so all ranks draw the same batches and each takes its own rows.
    """
    if run.device == "cuda":
        torch.cuda.set_device(run.rank)
    if run.world_size > 1:
        torch.distributed.init_process_group("nccl" if run.device == "cuda" else "gloo")
    torch.manual_seed(run.seed)
    torch.backends.cudnn.benchmark = True
    set_up_cpu(run.config.cpu_threads)


def set_up_prediction(cpu_threads: int) -> None:
    """Turn TF32 off, because with its coarse rounding a prediction can depend on the batch size."""
    torch.backends.cudnn.allow_tf32 = False
    set_up_cpu(cpu_threads)


def to_device(array: NDArray[Any], device: str) -> Tensor:
    """Copy an array to the device without waiting for the work that is queued there."""
    tensor = torch.tensor(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device == "cuda" else tensor
