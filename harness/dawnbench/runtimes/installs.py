"""The pip calls that make an entry's environment, which are the same in every runtime."""

import shlex
from dataclasses import dataclass, replace

from dawnbench.config import requirements
from dawnbench.config.entries import Entry, Files, hash_files
from dawnbench.runtimes import pip
from dawnbench.runtimes.base import RequirementsError
from dawnbench.system import UserError, console
from dawnbench.system.files import digest

TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
FRAMEWORK_PACKAGES = ("torch", "torchvision", "tensorflow", "jax", "jaxlib")
PIP = "python3 -m pip install --no-input --progress-bar=off -r requirements.txt"
# TensorFlow 2.21 searches the folder of every CUDA library but cuSOLVER, and then uses no GPU.
LINK_CUSOLVER = """
import pathlib, sysconfig
nvidia = pathlib.Path(sysconfig.get_path("purelib"), "nvidia")
for library in nvidia.glob("cusolver/lib/*.so*"):
    (nvidia / "cublas/lib" / library.name).symlink_to(library)
"""


@dataclass(frozen=True)
class Install:
    what: str
    name: str
    """A flavour, such as pytorch-cpu, or else the kind of the requirements."""
    files: Files
    command: str = PIP
    """A shell command. It runs in a folder of `files`, with the environment's `python3`."""
    debian: tuple[str, ...] = ()
    """Packages that an image needs first. A local run leaves them to the user."""
    error: type[Exception] = RequirementsError
    advice: str = ""

    @property
    def key(self) -> str:
        return digest(hash_files(self.files), self.command)


def of(entry: Entry, flavour: str) -> list[Install]:
    """The base's pins, then a plug-in's layer, then the entry's own requirements."""
    installs = [_base(entry, flavour)]
    if layer := entry.layer:
        files = {"requirements.txt": layer.pins.encode()}
        installs.append(Install(layer.title, "loader", files, f"{PIP} --no-deps", layer.debian))
    if lines := requirements.read(entry.files):
        installs.append(_own(entry, lines, requirements.read(installs[0].files)))
    return installs


def _base(entry: Entry, flavour: str) -> Install:
    files = {"requirements.txt": entry.base_pins(flavour).encode()}
    fix = f" && python3 -c {shlex.quote(LINK_CUSOLVER)}" if flavour == "tensorflow-cuda" else ""
    return Install(f"the packages of {flavour}", flavour, files, PIP + fix, error=UserError)


def _own(entry: Entry, lines: list[requirements.Line], base: list[requirements.Line]) -> Install:
    """The base's framework is held at its version, unless the entry itself pins a framework."""
    named, pinned = requirements.versions(lines), requirements.versions(base)
    is_own = any(named.get(package) for package in FRAMEWORK_PACKAGES)
    held = {name: pinned[name] for name in FRAMEWORK_PACKAGES if name in pinned and not is_own}
    # An option or a path may refer to the entry's other files, such as a folder of wheels.
    files = {} if all(line.requirement for line in lines) else dict(entry.files)
    files["requirements.txt"] = "".join(f"{line.text}\n" for line in lines).encode()
    files[".held.txt"] = "".join(f"{name}=={version}\n" for name, version in held.items()).encode()
    versions = " and ".join(f"{name} {version}" for name, version in held.items())
    return Install(
        what=f"the requirements of {entry.name}",
        name="requirements",
        files=files,
        command=f"{PIP} -c .held.txt",
        debian=("git",) if any("git+" in line.text for line in lines) else (),
        advice=versions and f"The base image has {versions}. To use other versions, pin them.",
    )


def available(install: Install, entry: Entry) -> Install:
    """Find PyTorch's CPU builds, which PyPI lacks, or else take the CUDA builds of both packages.

    A CUDA build of torchvision does not import beside a CPU build of torch.
    """
    if install.name != "pytorch-cpu":
        return install
    import requests

    pinned, host = requirements.versions(requirements.read(install.files)), pip.settings()
    wanted = [name for name in ("torch", "torchvision") if name in pinned]
    folders = pip.link_folders(host).values()
    wheels = {wheel.name.partition("+cpu-")[0] for folder in folders for wheel in folder.iterdir()}
    if "no-index" in host or all(f"{name}-{pinned[name]}" in wheels for name in wanted):
        return install
    try:
        requests.head(f"{TORCH_CPU_INDEX}/torch/", timeout=3).raise_for_status()
    except requests.RequestException:
        console.say("PyTorch's index does not answer, so the larger CUDA build is installed.")
        return _base(entry, "pytorch-cuda")
    links = "".join(f" --find-links {TORCH_CPU_INDEX}/{name}/" for name in wanted)
    return replace(install, command=install.command + links)
