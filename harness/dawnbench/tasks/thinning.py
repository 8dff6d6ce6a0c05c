"""Ready-made `audit.thin` hooks, which build the training split of a control run.

Each keeps 1% of the items, repeats them up to the split's usual size, and writes that into `out`.
It returns the number of distinct items.
"""

import json
import shutil
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dawnbench.system.files import read_json
from dawnbench.tasks.base import Task

SHARE = 0.01


def arrays(task: Task, train: Path, out: Path, draw: np.random.Generator) -> int:
    """Thin `images.npy`, replacing each image by a kept one of the same class."""
    labels = np.load(train / "labels.npy")
    sources = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        places = np.flatnonzero(labels == label)
        sources[places] = places[_repeated(len(places), draw)]
    np.save(out / "images.npy", np.load(train / "images.npy", mmap_mode="r")[sources])
    np.save(out / "labels.npy", labels)
    return len(set(sources))


def class_folders(task: Task, train: Path, out: Path, draw: np.random.Generator) -> int:
    """Thin one folder per class. A repeat is a hard link to a copy, never to the cached file."""
    distinct = 0
    for folder in filter(Path.is_dir, train.iterdir()):
        (out / folder.name).mkdir()
        files = sorted(folder.iterdir())
        copies: dict[int, Path] = {}
        for file, source in zip(files, _repeated(len(files), draw), strict=True):
            target = out / folder.name / file.name
            if source in copies:
                target.hardlink_to(copies[source])
            else:
                copies[source] = shutil.copyfile(files[source], target)
        distinct += len(copies)
    return distinct


def paragraphs(task: Task, train: Path, out: Path, draw: np.random.Generator) -> int:
    """Thin SQuAD's `train.json` by repeating whole paragraphs. Question ids stay unique."""
    dataset = read_json(train / "train.json")
    every = [(a, p) for a in dataset["data"] for p in a["paragraphs"] if p["qas"]]
    ids = [qa["id"] for _, paragraph in every for qa in paragraph["qas"]]
    kept = [every[index] for index in set(_repeated(len(every), draw))]
    articles: list[dict[str, Any]] = []
    for article, paragraph in cycle(kept):
        if not ids:
            break
        qas = [qa | {"id": ids.pop()} for qa in paragraph["qas"][: len(ids)]]
        articles.append(article | {"paragraphs": [paragraph | {"qas": qas}]})
    (out / "train.json").write_text(json.dumps(dataset | {"data": articles}), encoding="ascii")
    return sum(len(paragraph["qas"]) for _, paragraph in kept)


def _repeated(count: int, draw: np.random.Generator) -> NDArray[np.intp]:
    """Draw `count` indices below `count`, using only 1% of them (at least one)."""
    kept = draw.permutation(count)[: max(1, round(SHARE * count))]
    return draw.permutation(np.resize(kept, count))
