"""A task's pictures as a data set like those of `torchvision.datasets`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

Transform = Callable[[Any], Any]


class ImageDataset:
    """`ImageDataset(run.start(), transform)` takes the place of `CIFAR10` or `ImageFolder`.

    An item is a PIL image, passed through `transform`, and its class index. This needs Pillow.
    """

    def __init__(
        self,
        root: Path,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
    ) -> None:
        import numpy as np  # late, so that an entry can set its thread variables first

        self.transform, self.target_transform = transform, target_transform
        self.data: Any
        """One uint8 array (N, H, W, C), or for a task of photographs their paths."""
        if (root / "images.npy").exists():
            self.data = np.load(root / "images.npy")
            self.targets: list[int] = np.load(root / "labels.npy").tolist()
            self.classes = [str(label) for label in range(max(self.targets) + 1)]
        else:
            self.classes = sorted(folder.name for folder in root.iterdir())
            files = [sorted((root / name).iterdir()) for name in self.classes]
            self.data = [str(path) for of_class in files for path in of_class]
            self.targets = [label for label, of_class in enumerate(files) for _ in of_class]

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        (image,), target = pil_images([self.data[index]]), self.targets[index]
        return (
            self.transform(image) if self.transform else image,
            self.target_transform(target) if self.target_transform else target,
        )


def pil_images(batch: Any) -> list[Any]:
    """The batch that a predictor gets, as PIL images for a script's own test transform."""
    from PIL import Image

    return [
        Image.open(item).convert("RGB")
        if isinstance(item, str)
        else Image.fromarray(item[..., 0] if item.shape[-1] == 1 else item)
        for item in batch
    ]
