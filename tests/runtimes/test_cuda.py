"""CUDA's libraries in real containers. A few lines of C stand in for the driver's library."""

import io
import subprocess
import tarfile

import pytest

from dawnbench.config import entries
from dawnbench.config.composition import harness_settings
from dawnbench.config.overrides import Overrides
from dawnbench.machine.nvidia import Gpu
from dawnbench.runtimes import docker, engine
from dawnbench.system import UserError

pytestmark = pytest.mark.container
GPU = Gpu(0, "GPU-0", "NVIDIA H100", 80 * 2**30, (9, 0), "580.65.06")
# TensorFlow's own check of its CUDA libraries. An absl::Status of 1 is "OK".
OPENS_ITS_LIBRARIES = """
import ctypes, pathlib, tensorflow
library = ctypes.CDLL(pathlib.Path(tensorflow.__file__).with_name("libtensorflow_framework.so.2"))
library._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv(ctypes.byref(out := ctypes.c_size_t()))
print("status", out.value)
"""


def with_driver(image, folder, status=0):
    """The id of an image like this one, with a libcuda whose cuInit returns the status."""
    (folder / "cuda.c").write_text(f"int cuInit(unsigned flags) {{ return {status}; }}")
    subprocess.run(["cc", "-shared", "-o", "libcuda.so.1", "cuda.c"], cwd=folder, check=True)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(folder / "libcuda.so.1", "libcuda.so.1")
    container = (api := engine.connect()).create_container(image, ["true"])
    api.put_archive(container, "/usr/lib", packed.getvalue())
    made = api.commit(container)["Id"]
    api.remove_container(container)
    return made


@pytest.fixture
def runtime(monkeypatch):
    """This engine has no GPU to hand over, so the request for one is left out."""
    runtime = docker.Docker(harness_settings(Overrides()), [])
    configure = runtime.api.create_host_config
    without_gpus = lambda **given: configure(**given | {"device_requests": None})  # noqa: E731
    monkeypatch.setattr(runtime.api, "create_host_config", without_gpus)
    return runtime


def test_the_probe_starts_cuda_and_explains_why_it_cannot(runtime, tmp_path):
    settings, plain = harness_settings(Overrides()), runtime.os_id
    with pytest.raises(UserError, match="does not get the driver's libcuda"):
        runtime.probe(settings, [GPU])
    runtime.os_id = with_driver(plain, tmp_path, 802)
    with pytest.raises(UserError, match=r"cuInit gives 802.*nvidia-fabricmanager"):
        runtime.probe(settings, [GPU])
    runtime.os_id = with_driver(plain, tmp_path, 0)
    runtime.probe(settings, [GPU])


def test_tensorflow_opens_every_cuda_library_in_its_image(runtime, tmp_path):
    image = runtime.build(entries.find("squad-bidaf-tf"), "tensorflow-cuda").image_id
    api, command = runtime.api, ["python3", "-c", OPENS_ITS_LIBRARIES]
    container = api.create_container(with_driver(image, tmp_path), command, network_disabled=True)
    api.start(container)
    api.wait(container)
    output = api.logs(container).decode()
    api.remove_container(container)
    assert "status 1\n" in output
