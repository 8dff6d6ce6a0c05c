"""A result names the framework that the entry imported, and each one is asked for its GPUs."""

import sys
from types import SimpleNamespace

import pytest

from dawnbench.entry import devices

INFERENCE_ONLY = "def load(saved):\n    import onnxruntime\n    return lambda x: [0] * len(x)\n"


@pytest.mark.parametrize(
    ("code", "base", "framework"),
    [
        ("", None, "plain"),
        ("import sklearn, xgboost", None, "xgboost"),
        ("def train(run):\n    take(run)\n    import lightgbm", None, "lightgbm"),
        ("import torch\n", INFERENCE_ONLY, "onnxruntime"),
    ],
)
def test_a_result_names_the_framework_that_was_imported(cli, make_entry, code, base, framework):
    entry = make_entry(code, **({"base": base} if base else {}))
    for module in ("sklearn", "xgboost", "lightgbm", "torch", "onnxruntime"):
        (entry / f"{module}.py").touch()
    done = cli("run", entry, "runtime=local", "smoke=true", "--json")
    assert (done.json["entry"]["framework"], done.json["entry"]["base"]) == (framework, "plain")
    assert cli("verify", done.folder).status == 0


@pytest.mark.parametrize(("platforms", "gpus"), [(["cpu"], 0), (["gpu", "gpu"], 2)])
def test_jax_is_asked_for_its_gpus_even_where_pytorch_loads_its_data(monkeypatch, platforms, gpus):
    found = [SimpleNamespace(platform=platform) for platform in platforms]
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(devices=lambda: found))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace())
    assert devices.report("cuda", "jax")["gpus"] == gpus


@pytest.mark.container
def test_the_jax_template_learns_and_passes_check(cli):
    cli("new", "./mine", "--task", "digits", "--framework", "jax")
    result = cli("run", "./mine", "target=0.9", "smoke_first=false", "--json").json
    assert (result["status"], result["entry"]["framework"]) == ("reached", "jax"), result["error"]
    assert result["entry"]["base_image"].startswith("jax-cpu on")
    assert cli("check", "./mine").status == 0
