"""Inference engines: `export` a PyTorch model in `prepare`, and `restore` it in `load`.

A model takes one tensor and gives one. The config needs `cpu_threads` and `engine.name`:

    torch          the model as it is
    onnx           float32 on ONNX Runtime; `engine.fuse_attention` is for transformers
    onnx-int8      int8 matrix products on ONNX Runtime, each input scaled as it comes: transformers
    openvino       bfloat16 on OpenVINO where the CPU has it, else float32
    openvino-int8  int8 on OpenVINO, with scales fixed on the examples: convolutional networks
    cuda-graphs    float16 on a GPU, as one CUDA graph for each shape of input
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import nn

from _common import onnx_engines, torch_engines
from _common.torch_device import set_up_prediction
from _common.torch_engines import Array, Forward
from dawnbench.entry import Saved, usable_cores

__all__ = ["Array", "Forward", "export", "restore"]

IN_TORCH = {"torch": torch_engines.eager, "cuda-graphs": torch_engines.graphed}
FROM_ONNX: dict[str, Callable[[Path, int], Forward]] = {
    "onnx": onnx_engines.on_onnx_runtime,
    "onnx-int8": onnx_engines.on_onnx_runtime,
    "openvino": onnx_engines.on_openvino,
    "openvino-int8": partial(onnx_engines.on_openvino, INFERENCE_PRECISION_HINT="f32"),
}
QUANTISERS = {
    "onnx-int8": onnx_engines.quantise_weights,
    "openvino-int8": onnx_engines.quantise_on_examples,
}


def export(
    saved: Saved,
    model: nn.Module,
    examples: Sequence[Array],
    folder: Path,
    free_axes: Sequence[int] = (),
) -> None:
    """Write a float32 model for the config's engine, into a folder that holds no other.

    `examples` are inputs made from training items. Later inputs must have the first one's shape,
    except along `free_axes`; a fixed shape is faster.
    """
    name = _engine(saved)
    set_up_prediction(saved.config.cpu_threads)
    folder.mkdir(parents=True, exist_ok=True)
    model.eval()
    if name in IN_TORCH:
        torch.save(model, folder / "model.pt")
        return
    path = folder / "model.onnx"
    onnx_engines.write(model, examples[0], free_axes, path)
    if saved.config.engine.get("fuse_attention"):
        onnx_engines.fuse_attention(path)
    if name in QUANTISERS:
        QUANTISERS[name](path, examples)


def restore(saved: Saved, folder: Path) -> Forward:
    """Load the model that `export` wrote, as a function from one array to another."""
    name = _engine(saved)
    set_up_prediction(saved.config.cpu_threads)
    if name in IN_TORCH:
        return IN_TORCH[name](torch.load(folder / "model.pt", weights_only=False), saved.device)
    return FROM_ONNX[name](folder / "model.onnx", saved.config.cpu_threads or usable_cores())


def _engine(saved: Saved) -> str:
    name: str = saved.config.engine.name
    if name not in IN_TORCH and name not in FROM_ONNX:
        raise ValueError(f"engine.name is {name}; use one of {', '.join([*IN_TORCH, *FROM_ONNX])}")
    if name == "cuda-graphs" and saved.device != "cuda":
        raise ValueError("the engine cuda-graphs needs a GPU; give device=cuda or another engine")
    if name in FROM_ONNX and saved.device != "cpu":
        raise ValueError(f"the engine {name} runs on the CPU; give device=cpu or another engine")
    return name
