"""Confirming, from inside the entry's process, that it can use a GPU."""

import ctypes
import sys


def gpu_count(device: str) -> int:
    """How many GPUs the framework that has been imported, or else the driver, can use."""
    if device != "cuda":
        return 0
    if torch := sys.modules.get("torch"):
        return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0
    if tensorflow := sys.modules.get("tensorflow"):
        return len(tensorflow.config.list_physical_devices("GPU"))
    count = ctypes.c_int(0)
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value
