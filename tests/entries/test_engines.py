"""The inference engines against the PyTorch model that they were given."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

from dawnbench.entry import Config, Saved

pytestmark = pytest.mark.frameworks
ENTRIES = Path(__file__).parents[2] / "entries"


def saved_for(engine, device="cpu"):
    return Saved(Path(), Config({"cpu_threads": 1, "engine": {"name": engine}}), device, {})


def images(count, size=8):
    return list(np.random.default_rng(size).random((count, 1, 3, size, size), np.float32))


@pytest.fixture
def model():
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Linear(1, 4), nn.Linear(4, 5))


def error_of(forward, model, image):
    import torch

    expected = model.eval()(torch.tensor(image)).detach().numpy()
    return np.abs(forward(image) - expected).max() / np.abs(expected).max()


@pytest.mark.parametrize(
    ("engine", "least", "most"),
    [
        ("torch", 0, 1e-6),
        ("onnx", 0, 1e-5),
        ("openvino", 0, 0.03),
        ("onnx-int8", 1e-4, 0.03),
        ("openvino-int8", 1e-4, 0.03),
    ],
)
def test_an_engine_rounds_as_its_type_does_at_any_free_size(model, tmp_path, engine, least, most):
    from _common import engines

    engines.export(saved_for(engine), model, images(16), tmp_path, free_axes=(2, 3))
    forward = engines.restore(saved_for(engine), tmp_path)
    for size in (8, 11):
        assert least <= error_of(forward, model, images(1, size)[0]) <= most


def test_a_cpu_without_vnni_gets_weights_that_cannot_saturate(tmp_path):
    """OpenVINO is held to AVX2, and the products are as large as they can be."""
    script = """
import sys, numpy, pathlib, torch
from _common import engines
from dawnbench.entry import Config, Saved

folder = pathlib.Path(sys.argv[1])
saved = Saved(folder, Config({"cpu_threads": 1, "engine": {"name": "openvino-int8"}}), "cpu", {})
model, ones = torch.nn.Conv2d(32, 16, 1, bias=False), numpy.ones((1, 32, 4, 4), "f4")
torch.nn.init.ones_(model.weight)
torch.cpu._is_vnni_supported = lambda: False
engines.export(saved, model, [ones], folder)
print(engines.restore(saved, folder)(ones).mean())
print([name for name in sys.modules if name.startswith("openvino_telemetry.")])
"""
    paths = os.pathsep.join([str(ENTRIES), str(ENTRIES.parent / "harness")])
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": paths}
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], env=environment)
    total, reporters = output.decode().splitlines()
    assert float(total) == pytest.approx(32, rel=0.01)
    assert reporters == "[]"


@pytest.fixture
def cuda(monkeypatch):
    """In place of `torch.cuda`. Recording a graph runs its function, and a replay does nothing."""
    import torch
    from _common import cuda_graphs

    stand_in = MagicMock()
    for name in ("CUDAGraph", "current_stream", "graph", "graph_pool_handle", "stream"):
        monkeypatch.setattr(torch.cuda, name, getattr(stand_in, name))
    monkeypatch.setattr(cuda_graphs, "_side_stream", stand_in.side_stream)
    return stand_in


def test_a_graph_keeps_alive_the_tensors_that_only_its_function_holds(cuda):
    import torch
    from _common.cuda_graphs import captured

    velocity = torch.zeros(3)
    held = weakref.ref(velocity)
    replay = captured(lambda step, state=velocity: state.add_(step).sum(), torch.ones(3))
    del velocity
    gc.collect()
    assert held() is not None
    del replay
    gc.collect()
    assert held() is None


def test_each_shape_is_recorded_once_in_half_precision_and_in_one_pool(cuda, model, monkeypatch):
    import copy

    import torch
    from _common import torch_engines

    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    forward = torch_engines.graphed(copy.deepcopy(model).eval(), "cpu")
    for size in (8, 11, 8):
        assert 1e-5 < error_of(forward, model, images(1, size)[0]) < 0.01
    assert [call.args[1] for call in cuda.graph.call_args_list] == [cuda.graph_pool_handle()] * 2
    assert cuda.CUDAGraph().replay.call_count == 3


@pytest.mark.parametrize(
    ("engine", "device", "message"),
    [("tvm", "cpu", "use one of"), ("cuda-graphs", "cpu", "a GPU"), ("onnx", "cuda", "device=cpu")],
)
def test_an_engine_that_cannot_run_is_refused(model, tmp_path, engine, device, message):
    from _common import engines

    with pytest.raises(ValueError, match=message):
        engines.export(saved_for(engine, device), model, images(1), tmp_path)
