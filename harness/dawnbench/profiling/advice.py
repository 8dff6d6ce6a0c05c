"""Advice on what to try next. Each piece of advice quotes the figure that prompted it."""

from collections.abc import Iterator

from dawnbench.profiling.model import Breakdown, Rank
from dawnbench.results.schema import System

NOTABLE_SHARE = 0.1
LARGE_SHARE = 0.3
BUSY_GPU = 0.85
SLOW_STEP = 3  # times the median
FULL_MEMORY = 0.9


def advise(rank: Rank, system: System) -> Iterator[str]:
    busy = rank.breakdown.gpu_busy_share if rank.breakdown else None
    # While the host waits, a GPU may still be working through its queue.
    if rank.data_wait_share >= NOTABLE_SHARE and (busy is None or busy < BUSY_GPU):
        yield (
            f"{rank.data_wait_share:.0%} of the time is spent waiting for data. Prepare batches "
            "ahead in more workers, decode once and keep the result, or augment on the device."
        )
    if rank.breakdown:
        yield from _operations(rank.breakdown)
        yield from _tensor_cores(rank.breakdown)
    if (ratio := rank.slowest_step_ms / rank.median_step_ms) >= SLOW_STEP:
        yield (
            f"The slowest step takes {ratio:.1f} times the median. Look for a checkpoint, "
            "a new shape being compiled, or workers restarting with the epoch."
        )
    gpu = next((gpu.memory_bytes for gpu in system.gpus if gpu.used), None)
    if gpu and rank.peak_gpu_memory_bytes:
        share = rank.peak_gpu_memory_bytes / gpu
        if share >= FULL_MEMORY:
            yield f"Tensors fill {share:.0%} of the GPU's memory, so a larger batch will not fit."
        elif share < 0.5 and busy is not None and busy < BUSY_GPU:
            yield (
                f"Tensors fill {share:.0%} of the GPU's memory, so a larger batch fits. Judge it "
                "by time to target: it may need more epochs."
            )


def _operations(breakdown: Breakdown) -> Iterator[str]:
    top = breakdown.operations[0]
    if top.share >= LARGE_SHARE:
        remedy = (
            "Arithmetic bounds the step: try smaller inputs, a narrower model or 16-bit types."
            if top.tensor_core_eligible
            else "It is no matrix product or convolution: replace it, fuse it or call it less."
        )
        yield f"{top.name} takes {top.share:.0%} of the operations' time. {remedy}"
    if (busy := breakdown.gpu_busy_share) is not None:
        if busy < 1 - LARGE_SHARE:
            yield (
                f"The GPU idles for {1 - busy:.0%} of the time, with "
                f"{breakdown.kernels_per_step:,.0f} kernels a step. Unless it waits for data, "
                "compile the step or use CUDA graphs, and read values back less often."
            )
    elif breakdown.outside_operations_share >= LARGE_SHARE:
        yield (
            f"No operation runs in {breakdown.outside_operations_share:.0%} of the loop's body, "
            "which leaves Python and the profiler itself. Compile the step or use a larger batch."
        )


def _tensor_cores(breakdown: Breakdown) -> Iterator[str]:
    cores = breakdown.tensor_cores
    if cores.used is None:
        return
    if cores.eligible - cores.used >= NOTABLE_SHARE:
        yield (
            f"{cores.eligible:.0%} of the GPU's time could use Tensor Cores and {cores.used:.0%} "
            "does. Use mixed precision, and the channels-last layout for convolutions."
        )
    elif cores.float32 and cores.float32 >= LARGE_SHARE:
        yield (
            f"{cores.float32:.0%} of the GPU's time is float32 products and convolutions. "
            "Tensor Cores are faster in 16 bits: use mixed precision."
        )
    if cores.misaligned and cores.misaligned >= NOTABLE_SHARE:
        yield (
            f"{cores.misaligned:.0%} of the GPU's time is matrix products with a size that is no "
            "multiple of 8. Round up the batch, the widths and the vocabulary."
        )
