"""Reference entries, imported and trained in this process with a stand-in for the referee."""

import importlib.util
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, cast

import numpy as np
import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from PIL import Image

from dawnbench.config import entries
from dawnbench.entry import Config, Saved, Training

ENTRIES = Path(__file__).parents[2] / "entries"
sys.path.append(str(ENTRIES))  # for `_common` and `_loaders`


@dataclass
class Referee:
    """The host's end of the link: gives the data and keeps the checkpoints."""

    data: Path
    staging: Path
    checkpoints: list[Path] = field(default_factory=list)

    def send(self, message: dict[str, Any]) -> None:
        if message["op"] == "checkpoint":
            folder = self.staging / str(message["folder"])
            self.checkpoints.append(shutil.copytree(folder, folder.with_suffix(".kept")))

    def receive(self) -> dict[str, Any]:
        return {"train": str(self.data), "seconds": 0}


@pytest.fixture
def import_entry() -> Iterator[Callable[..., ModuleType]]:
    """Takes back only its own folders: ONNX Runtime adds one to sys.path at its first import."""
    added = []

    def import_entry(name: str, module: str = "entry") -> ModuleType:
        for file in (ENTRIES / name).glob("*.py"):  # Several entries have a `resnet.py`.
            sys.modules.pop(file.stem, None)
        added.append(str(ENTRIES / name))
        sys.path.insert(0, added[-1])
        spec = importlib.util.spec_from_file_location(module, ENTRIES / name / f"{module}.py")
        assert spec and spec.loader
        imported = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(imported)
        return imported

    yield import_entry
    for folder in added:
        sys.path.remove(folder)


@pytest.fixture
def config_of() -> Callable[..., Config]:
    def config_of(name: str, *overrides: str) -> Config:
        with TemporaryDirectory() as copy, initialize_config_dir(copy, version_base="1.3"):
            entries.write_tree(entries.find(name).files, Path(copy))
            config = compose("config", ["cpu_threads=1", *overrides])
        return Config(cast(dict[str, Any], OmegaConf.to_container(config, resolve=True)))

    return config_of


@pytest.fixture
def write_images(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str, int], Path]:
    """Write a training split of noise in three classes, laid out as the named entry reads it."""

    def write_images(name: str, count: int) -> Path:
        folder = tmp_path_factory.mktemp("split")
        images = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
        if name.startswith("cifar10"):
            np.save(folder / "images.npy", images)
            np.save(folder / "labels.npy", np.arange(count) % 3)
            return folder
        for number, image in enumerate(images):
            (folder / str(number % 3)).mkdir(exist_ok=True)
            Image.fromarray(image).save(folder / str(number % 3) / f"{number}.JPEG")
        return folder

    return write_images


@pytest.fixture
def train(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Saved]:
    """Train an entry on the CPU, and return its last checkpoint."""

    def train(
        entry: ModuleType, config: Config, data: Path, seed: int = 0, **assets: Path
    ) -> Saved:
        referee = Referee(data, staging := tmp_path_factory.mktemp("run"))
        entry.train(Training(config, seed, "cpu", assets, staging, 60, cast(Any, referee), staging))
        return Saved(referee.checkpoints[-1], config, "cpu", assets)

    return train
