"""What an entry's process reports of itself: its frameworks, and the GPUs that they can use."""

import ctypes
import sys
from typing import Any

ENGINES = {name: name for name in ("tensorrt", "openvino", "onnxruntime")}
FRAMEWORKS = {
    "torch": "pytorch",
    **{name: name for name in ("tensorflow", "jax", "xgboost", "lightgbm", "catboost")},
    **ENGINES,
    "sklearn": "scikit-learn",
}
"""The name in a result, by module. Of two that are imported, the earlier is preferred."""


def report(device: str, base: str | None) -> dict[str, Any]:
    """`base` is the framework of the base image. Keras, for one, imports all that it finds."""
    imported = [name for module, name in FRAMEWORKS.items() if module in sys.modules]
    imported.sort(key=lambda name: name != base)
    return {"frameworks": imported, "gpus": _gpu_count(imported) if device == "cuda" else 0}


def _gpu_count(imported: list[str]) -> int:
    """Ask the framework, or else the driver."""
    match imported:
        case ["pytorch", *_]:
            cuda = sys.modules["torch"].cuda
            return int(cuda.device_count()) if cuda.is_available() else 0
        case ["tensorflow", *_]:
            return len(sys.modules["tensorflow"].config.list_physical_devices("GPU"))
        case ["jax", *_]:
            return sum(device.platform == "gpu" for device in sys.modules["jax"].devices())
    count = ctypes.c_int(0)
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value
