"""Sets TensorFlow's devices, threads and precision. Call this before its first operation."""

from pathlib import Path

import keras
import tensorflow as tf

from dawnbench.entry import Saved, Training

CPU_INFO = Path("/proc/cpuinfo")


def training_policy(device: str, mixed_precision: bool) -> str:
    """Return the Keras dtype policy for the device's native 16-bit type, or float32."""
    if not mixed_precision:
        return "float32"
    if device == "cpu":
        native = CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text()
        return "mixed_bfloat16" if native else "float32"
    details = tf.config.experimental.get_device_details(tf.config.list_physical_devices("GPU")[0])
    return "mixed_bfloat16" if details["compute_capability"] >= (8, 0) else "mixed_float16"


def set_up_device(device: str, threads: int) -> None:
    """Use this many threads (0: one for each core), and no GPU unless the run has asked for it."""
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    if device == "cpu":
        tf.config.set_visible_devices([], "GPU")


def set_up_training(run: Training) -> tf.distribute.Strategy:
    """Set up devices, precision and seed, and return the strategy to build the model under.

    With `device=cpu gpus=N`, N logical CPU devices take the place of the GPUs.
    """
    set_up_device(run.device, run.config.cpu_threads)
    if run.device == "cpu" and run.device_count > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * run.device_count
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], logical
        )
    keras.config.set_dtype_policy(training_policy(run.device, run.config.mixed_precision))
    keras.utils.set_random_seed(run.seed)
    if run.device_count == 1:
        return tf.distribute.get_strategy()
    if run.device == "cuda":
        return tf.distribute.MirroredStrategy([f"GPU:{i}" for i in range(run.device_count)])
    devices = [f"CPU:{i}" for i in range(run.device_count)]
    return tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())


def set_up_prediction(saved: Saved) -> None:
    """Predict in float32 without TF32, so that a prediction does not depend on the batch size."""
    set_up_device(saved.device, saved.config.cpu_threads)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    keras.config.set_dtype_policy("float32")
