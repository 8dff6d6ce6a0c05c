"""For a task's `audit.thin`: a training split of the usual size, from a hundredth of the items.

Each function writes the split into `out`, and gives the number of distinct items in it.
"""

import json
import shutil
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dawnbench.system.files import read_json
from dawnbench.tasks.base import Task

SHARE = 0.01


def arrays(task: Task, train: Path, out: Path, draw: np.random.Generator) -> int:
    """`images.npy` and `labels.npy`. Each image gives way to a kept one of its class."""
    labels = np.load(train / "labels.npy")
    sources = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        places = np.flatnonzero(labels == label)
        sources[places] = places[_repeated(len(places), draw)]
    np.save(out / "images.npy", np.load(train / "images.npy", mmap_mode="r")[sources])
    np.save(out / "labels.npy", labels)
    return len(set(sources))


def class_folders(task: Task, train: Path, out: Path, draw: np.random.Generator) -> int:
    """A folder of files for each class. The repeats are links to copies, never to the data."""
    distinct = 0
    for folder in filter(Path.is_dir, train.iterdir()):
        (out / folder.name).mkdir()
        files, copies = sorted(folder.iterdir()), defaultdict(list)
        for file, source in zip(files, _repeated(len(files), draw), strict=True):
            copies[files[source]].append(out / folder.name / file.name)
        for kept, (first, *others) in copies.items():
            shutil.copyfile(kept, first)
            for other in others:
                other.hardlink_to(first)
        distinct += len(copies)
    return distinct


def paragraphs(task: Task, train: Path, out: Path, draw: np.random.Generator) -> int:
    """SQuAD's `train.json`. Whole paragraphs are repeated, with the questions' ids kept unique."""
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
    """`count` positions below `count`, of which a hundredth, or at least one, are distinct."""
    kept = draw.permutation(count)[: max(1, round(SHARE * count))]
    return draw.permutation(np.resize(kept, count))
