"""FFCV: one mapped file, and a pipeline that Numba compiles and runs on threads."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch

THREADS = torch.get_num_threads()  # Importing FFCV sets this to 1, so it is restored below.

# ruff: noqa: E402
from ffcv import DatasetWriter, Loader
from ffcv.fields import IntField, RGBImageField
from ffcv.fields.decoders import IntDecoder, RandomResizedCropRGBImageDecoder, SimpleRGBImageDecoder
from ffcv.fields.rgb_image import IMAGE_MODES
from ffcv.transforms import RandomHorizontalFlip, RandomTranslate
from ffcv.traversal_order.base import TraversalOrder
from ffcv.writer import MIN_PAGE_SIZE
from PIL import Image

from _loaders.augment import PAD, WIDEST
from _loaders.job import Batch, Integers, Job, Split

torch.set_num_threads(THREADS)

FILE = "train.beton"


def decodable(image: Image.Image) -> bool:
    """FFCV's decoder returns noise, and no error, for a CMYK JPEG or another format."""
    return image.format == "JPEG" and image.mode in ("RGB", "L")


def stored_size(path: str) -> int:
    with Image.open(path) as image:
        return Path(path).stat().st_size if decodable(image) else image.width * image.height * 3


class Photograph(RGBImageField):
    """Keeps a JPEG's own bytes, which FFCV would encode again. The others are stored as pixels."""

    def encode(self, destination: Any, path: str, malloc: Callable[[int], Any]) -> None:
        with Image.open(path) as image:
            if not decodable(image):
                super().encode(destination, image.convert("RGB"), malloc)
                return
            destination["width"], destination["height"] = image.size
        destination["mode"] = IMAGE_MODES["jpg"]
        destination["data_ptr"], storage = malloc(Path(path).stat().st_size)
        storage[:] = np.fromfile(path, np.uint8)


def convert(split: Split, out: Path) -> None:
    images = split.paths if split.images is None else split.images
    field = Photograph() if split.images is None else RGBImageField(write_mode="raw")
    largest = max(map(stored_size, split.paths), default=0)
    writer = DatasetWriter(
        str(out / FILE),
        {"image": field, "label": IntField(), "id": IntField()},
        page_size=max(MIN_PAGE_SIZE, 2 ** largest.bit_length()),  # a sample must fit in a page
    )
    writer.from_indexed_dataset(list(zip(images, split.labels, range(len(images)), strict=True)))


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    class Order(TraversalOrder):
        """FFCV's own random order would repeat samples to give all ranks the same number."""

        def sample_order(self, epoch: int) -> Integers:
            return job.order(epoch)

    if job.split.images is None:
        shape, areas, ratios = (job.size, job.size), (job.smallest, 1.0), (1 / WIDEST, WIDEST)
        crop = [RandomResizedCropRGBImageDecoder(shape, areas, ratios)]
    else:
        crop = [SimpleRGBImageDecoder(), RandomTranslate(PAD)]
    threads = torch.get_num_threads()
    loader = Loader(
        f"{job.place}/{FILE}",
        job.batch_size,
        num_workers=min(max(job.workers, 1), numba.config.NUMBA_NUM_THREADS),  # Numba's limit
        os_cache=True,
        indices=job.order(0),  # FFCV takes only the epoch's length from this.
        drop_last=False,
        batches_ahead=job.options["prefetch"],
        custom_fields={"image": RGBImageField},
        pipelines={
            "image": [*crop, RandomHorizontalFlip()],
            "label": [IntDecoder()],
            "id": [IntDecoder()],
        },
    )
    loader.traversal_order = Order(loader)  # the `order` argument refuses a subclass
    while True:
        with closing(iter(loader)) as batches:
            # Starting an epoch makes FFCV change PyTorch's thread count.
            torch.set_num_threads(threads)
            yield (Batch(images, labels[:, 0], ids[:, 0]) for images, labels, ids in batches)
