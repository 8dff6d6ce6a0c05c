"""How near honest models of the digits come to the audit's thresholds, over many draws.

python tests/benchmarks/audit.py [DRAWS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dawnbench import tasks
from dawnbench.tasks import datasets

draws = int(sys.argv[1]) if sys.argv[1:] else 10_000
task, draw = tasks.find("digits"), np.random.default_rng()
hooks, dataset = task.rules.audit, datasets.obtain(task)
images, truths = dataset.validation.items, np.array(dataset.validation.truths)


def nearest_neighbour(split, keep=None):
    x = np.load(split / "images.npy").reshape(-1, 64).astype(np.float32)
    x, first = np.unique(x, axis=0, return_index=True)
    kept = draw.permutation(len(x))[:keep]
    x, y = x[kept], np.load(split / "labels.npy")[first][kept]
    norms = (x * x).sum(1)
    return lambda asked: y[(norms - 2 * asked.reshape(-1, 64) @ x.T).argmin(1)] == truths


with TemporaryDirectory() as folder:
    controls = []
    for _ in range(draws):
        hooks.thin(task, dataset.train, Path(folder), draw)
        controls.append(nearest_neighbour(Path(folder))(images).mean())
print(f"control run: mean {np.mean(controls):.3f}, most {max(controls):.3f}, of {hooks.ceiling}")

for keep in (1437, 350):
    right = nearest_neighbour(dataset.train, keep)
    before = right(images).astype(int)
    losses = np.array([before - right(hooks.alter(task, images, draw)) for _ in range(draws)])
    z = losses.sum(1) / np.sqrt(np.abs(losses).sum(1).clip(1))
    print(f"altered, {keep} neighbours: mean loss {losses.mean():.4f}, most z {z.max():.2f}, of 5")
