"""`ImageDataset` and `pil_images`, on both layouts of a training split."""

import numpy as np
from PIL import Image

from dawnbench.entry import ImageDataset, pil_images


def test_an_array_split_gives_transformed_pictures_with_their_labels(tmp_path):
    images = np.arange(3 * 2 * 2 * 3, dtype=np.uint8).reshape(3, 2, 2, 3)
    np.save(tmp_path / "images.npy", images)
    np.save(tmp_path / "labels.npy", [2, 0, 1])
    dataset = ImageDataset(tmp_path, lambda image: image.getpixel((1, 0)), str)
    assert list(dataset) == [((3, 4, 5), "2"), ((15, 16, 17), "0"), ((27, 28, 29), "1")]
    assert (len(dataset), dataset.targets, len(dataset.classes)) == (3, [2, 0, 1], 3)


def test_class_folders_are_indexed_in_sorted_order_and_read_as_rgb(tmp_path):
    for name, grey in (("dog/a.png", 30), ("cat/b.png", 20), ("cat/a.png", 10)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (2, 2), grey).save(tmp_path / name)
    dataset = ImageDataset(tmp_path, lambda image: image.getpixel((0, 0)))
    assert dataset.classes == ["cat", "dog"]
    assert list(dataset) == [((10,) * 3, 0), ((20,) * 3, 0), ((30,) * 3, 1)]


def test_a_batch_of_one_channel_becomes_grey_pictures():
    pictures = pil_images(np.full((2, 8, 4, 1), 7, np.uint8))
    assert [(p.mode, p.size, p.getpixel((0, 0))) for p in pictures] == [("L", (4, 8), 7)] * 2
