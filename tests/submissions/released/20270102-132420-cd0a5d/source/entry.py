import numpy as np
from _common.nearest import nearest


def train(run):
    data = run.start()
    with run.checkpoint(epoch=1) as folder:
        np.savez(
            folder / "seen.npz", x=np.load(data / "images.npy"), y=np.load(data / "labels.npy")
        )


def load(saved):
    return nearest(**np.load(saved.folder / "seen.npz"))
