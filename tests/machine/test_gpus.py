"""Choosing and measuring GPUs, against a stand-in for NVML."""

import os
from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest
from packaging.requirements import Requirement

from dawnbench.cli import doctor
from dawnbench.config import entries, groups
from dawnbench.config.composition import harness_settings
from dawnbench.config.overrides import Overrides
from dawnbench.machine import instances, monitor, nvidia
from dawnbench.results.schema import GpuRecord, System
from dawnbench.run import execution, planning
from dawnbench.system import UserError, paths

QUERIES = ("TotalEnergyConsumption", "UtilizationRates", "MemoryInfo", "ComputeRunningProcesses")


def card(index=0, name="NVIDIA H100 80GB HBM3", capability=(9, 0), driver="580.65.06"):
    return nvidia.Gpu(index, f"GPU-{index}abc", name, 80 * 2**30, capability, driver)


@pytest.fixture
def machine(monkeypatch):
    """Install cards; NVML answers the queries given and supports no other."""

    def install(*cards, **answers):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        monkeypatch.setattr(nvidia, "installed", lambda: list(cards))
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", lambda index: index)
        for name in QUERIES:
            answer = answers.get(name, lambda *_: None)
            monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", lambda _, *rest, f=answer: f(*rest))

    return install


def select(*overrides, framework="pytorch"):
    return [c.index for c in nvidia.select(harness_settings(Overrides([*overrides])), framework)]


def test_the_first_visible_gpu_is_taken_unless_told_otherwise(machine, monkeypatch):
    machine(card(0), card(1), card(2))
    assert (select(), select("gpus=[2]"), select("device=cpu"), select("gpus=0")) == (
        [0],
        [2],
        [],
        [],
    )
    assert select(framework="plain") == []
    assert (select("gpus=2"), select("gpus=[2,0]")) == ([0, 1], [0, 2])
    with pytest.raises(UserError, match="asks for 4 GPUs"):
        select("gpus=4")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-1,2")
    assert select() == [1]
    with pytest.raises(UserError, match="no GPU 0"):
        select("gpus=[0]")


@pytest.mark.parametrize(
    ("listed", "indices"), [("2,1", [2, 1]), ("0,2,-1,1", [0, 2]), ("0,7,1", [0]), ("1,GPU-", [1])]
)
def test_visible_devices_end_at_the_first_wrong_name_as_in_cuda(
    machine, monkeypatch, listed, indices
):
    machine(card(0), card(1), card(2))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert select(f"gpus={len(indices)}") == indices
    with pytest.raises(UserError, match=f"shows {len(indices)}"):
        select(f"gpus={len(indices) + 1}")


def test_a_card_in_mig_mode_is_passed_over_or_refused(machine):
    machine(replace(card(0), in_mig_mode=True), card(1))
    assert select() == [1]
    with pytest.raises(UserError, match="GPU 0 is in MIG mode"):
        select("gpus=2")


def test_a_card_is_usable_where_nvml_answers_little(monkeypatch):
    def unsupported(_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    answers = {
        "Init": lambda: None,
        "SystemGetDriverVersion": lambda: "555.85",
        "DeviceGetCount": lambda: 1,
        "DeviceGetHandleByIndex": lambda index: index,
        "DeviceGetUUID": lambda _: "GPU-0",
        "DeviceGetName": lambda _: b"\xf8".decode(),
        "DeviceGetMemoryInfo": unsupported,
        "DeviceGetCudaComputeCapability": unsupported,
        "DeviceGetMigMode": unsupported,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    cards = nvidia.installed.__wrapped__()
    assert cards == [nvidia.Gpu(0, "GPU-0", "NVIDIA GPU", None, None, "555.85")]
    assert nvidia.flavour("pytorch", cards) == "pytorch-cuda12"


@pytest.mark.parametrize(("kind", "lacks"), [("0x030200", True), ("0x060400", False)])
def test_only_a_graphics_device_needs_a_driver(machine, monkeypatch, tmp_path, kind, lacks):
    machine()
    (device := tmp_path / "0000:00:1e.0").mkdir()
    (device / "vendor").write_text("0x10de\n")
    (device / "class").write_text(f"{kind}\n")
    monkeypatch.setattr(nvidia, "PCI", tmp_path)
    assert nvidia.lacks_driver() == lacks


@pytest.mark.parametrize(
    ("framework", "cards", "flavour"),
    [
        ("pytorch", [], "pytorch-cpu"),
        ("pytorch", [card()], "pytorch-cuda"),
        ("pytorch", [card(driver="575.57.08")], "pytorch-cuda12"),
        ("pytorch", [card(name="Tesla V100", capability=(7, 0))], "pytorch-cuda12"),
        ("tensorflow", [card(driver="535.1")], "tensorflow-cuda"),
        ("tensorflow", [], "tensorflow-cpu"),
        ("jax", [], "jax-cpu"),
        ("jax", [card(name="NVIDIA B200", capability=(10, 0))], "jax-cuda"),
        ("jax", [card(name="Tesla V100", capability=(7, 0))], "jax-cuda12"),
        ("plain", [card()], "plain"),
    ],
)
def test_the_flavour_follows_the_card_and_its_driver(framework, cards, flavour):
    assert nvidia.flavour(framework, cards) == flavour


def test_doctor_gives_the_fix_for_an_old_driver(machine):
    machine(card(driver="470.82"))
    (finding,) = (finding for finding in doctor.examine() if finding.check == "pytorch")
    assert finding.level == "error"
    assert "525" in finding.message
    assert "ubuntu-drivers" in finding.message


@pytest.mark.parametrize(
    ("instance", "names", "fits"),
    [
        ("g6.xlarge", ["NVIDIA L4"], True),
        ("g6.xlarge", ["NVIDIA L40S"], False),
        ("p3.2xlarge", ["Tesla V100-SXM2-16GB"], True),
        ("p5.4xlarge", ["NVIDIA H100 80GB HBM3"] * 8, False),
        ("m8a.large", [], True),
        ("m8a.large", ["Tesla T4"], False),
    ],
)
def test_an_instance_is_checked_against_the_gpus(instance, names, fits):
    assert (instances.mismatch(instance, [GpuRecord(name=name) for name in names]) is None) == fits


def test_a_wrong_instance_file_is_named(monkeypatch):
    written = groups.read("instance", "g6.xlarge")
    written["price"]["as_of"] = "20/07/2026"
    monkeypatch.setattr(groups, "read", lambda group, name: written)
    with pytest.raises(UserError, match=r"mine\.yaml is not an instance.*as_of"):
        instances.find("mine")


def test_a_gpu_that_the_entry_cannot_use_fails_the_run(machine, make_entry, tmp_path, runtime):
    machine(card())
    overrides = [runtime, "device=cuda", f"output={tmp_path}"]
    with pytest.raises(UserError, match=r"can use none|Docker cannot use this machine's GPU"):
        execution.execute(planning.make(entries.find(str(make_entry())), overrides))


def test_energy_use_and_other_processes_are_recorded(machine, monkeypatch, tmp_path):
    zone = tmp_path / "intel-rapl:0"
    zone.mkdir()
    for name, text in {
        "name": "package-0",
        "energy_uj": "9000000",
        "max_energy_range_uj": "10000000",
    }.items():
        (zone / name).write_text(text)
    monkeypatch.setattr(monitor, "POWERCAP", tmp_path)
    counter = SimpleNamespace(millijoules=5000)
    machine(
        TotalEnergyConsumption=lambda: counter.millijoules,
        UtilizationRates=lambda: SimpleNamespace(gpu=75),
        MemoryInfo=lambda v2=None: SimpleNamespace(used=123 if v2 else 123 + 2**29),  # and reserved
        ComputeRunningProcesses=lambda: [SimpleNamespace(pid=pid) for pid in (os.getpid(), -1)],
    )
    watching = monitor.Monitor(os.getpid(), [card()], system := System())
    watching.start()
    assert watching.energy.joules() is None
    counter.millijoules += 40_000
    (zone / "energy_uj").write_text("1000000")  # wrapped: 2 J more
    assert watching.energy.joules() == 42
    watching.finish()
    assert (system.energy_of, system.other_gpu_processes) == (["cpu", "gpu"], 1)
    assert (system.usage.gpu_percent, system.usage.peak_gpu_memory_bytes) == (75, 123)


@pytest.mark.parametrize("flavour", ["pytorch-cuda", "pytorch-cuda12"])
def test_a_cuda_flavour_cannot_resolve_to_the_cpu_build(flavour):
    lines = (paths.DOCKER / "pins" / f"{flavour}.txt").read_text().splitlines()
    (torch,) = (Requirement(line).specifier for line in lines if line.startswith("torch="))
    version = str(torch).lstrip("=")
    assert version in torch
    assert f"{version}+cpu" not in torch


@pytest.mark.parametrize("capability", [(10, 0), (12, 0)])
def test_tensorflow_is_refused_on_blackwell(capability):
    with pytest.raises(UserError, match="cannot compile for the NVIDIA B200"):
        nvidia.flavour("tensorflow", [card(name="NVIDIA B200", capability=capability)])


@pytest.mark.parametrize("framework", ["pytorch", "tensorflow", "jax"])
def test_a_v100_gets_a_cudnn_that_has_its_kernels(framework):
    flavour = nvidia.flavour(framework, [card(name="Tesla V100", capability=(7, 0))])
    pins = (paths.DOCKER / "pins" / f"{flavour}.txt").read_text()
    assert "\nnvidia-cudnn-cu12==9.10." in pins
