"""The CPU inference engines. This module exports, quantises and runs ONNX models."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn

from _common.torch_engines import Array, Forward

# ONNX Runtime and OpenVINO send telemetry from the moment they are imported, so they are imported
# inside functions, after these two lines. OpenVINO has no opt-out variable, but it sends nothing if
# its telemetry package cannot be imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

INPUT = "input"
WITH_WEIGHTS = ["Conv", "Gemm", "MatMul"]


def write(model: nn.Module, example: Array, free_axes: Sequence[int], path: Path) -> None:
    """Export with the TorchScript tracer, whose graphs match ONNX Runtime's fusion patterns."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            model,
            (torch.tensor(example),),
            path,
            input_names=[INPUT],
            dynamic_axes={INPUT: {axis: f"axis{axis}" for axis in free_axes}},
            opset_version=17,
            dynamo=False,
        )


def fuse_attention(path: Path) -> None:
    """Fuse attention with ONNX Runtime's optimiser. A session fuses GELU and layer norm itself."""
    from onnxruntime.transformers.optimizer import optimize_model  # type: ignore[import-untyped]

    optimize_model(str(path), model_type="bert", opt_level=0).save_model_to_file(str(path))


def quantise_weights(path: Path, examples: Sequence[Array]) -> None:
    """Quantise dynamically. A transformer's outlier activations rule out a calibrated scale."""
    from onnxruntime.quantization import quantize_dynamic  # type: ignore[import-untyped]

    _quantise(quantize_dynamic, path, op_types_to_quantize=["MatMul"])


def quantise_on_examples(path: Path, examples: Sequence[Array]) -> None:
    """Quantise statically, but only the layers' inputs, so OpenVINO can fuse what lies between."""
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = ({INPUT: example} for example in examples)

    class Reader:
        def get_next(self) -> dict[str, Array] | None:
            return next(feeds, None)

    _quantise(
        quantize_static,
        path,
        calibration_data_reader=Reader(),
        op_types_to_quantize=WITH_WEIGHTS,
        activation_type=QuantType.QUInt8,
        extra_options={"OpTypesToExcludeOutputQuantization": WITH_WEIGHTS},
    )


def _quantise(quantiser: Callable[..., None], path: Path, **options: object) -> None:
    """Quantise in place. Without VNNI, weights get 7 bits so that 16-bit sums cannot overflow."""
    # Hide the quantiser's advice to fold batch norms and constants: `write` has done that.
    logging.root.addFilter(lambda record: "pre-processing" not in record.getMessage())
    seven_bits = not torch.cpu._is_vnni_supported()
    quantiser(path, path, per_channel=True, reduce_range=seven_bits, **options)


def on_onnx_runtime(path: Path, threads: int) -> Forward:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda array: session.run(None, {INPUT: array})[0]


def on_openvino(path: Path, threads: int, **settings: str | int) -> Forward:
    import openvino  # type: ignore[import-untyped]

    settings |= {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda array: request.infer(array)[0]
