"""tf.data: TFRecord shards, a parallel map that decodes only the crop, and batched operators."""

import math
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from _loaders.augment import PAD, TRIES, WIDEST
from _loaders.job import Batch, Job, Split

SHARD = 1024  # photographs, about 100 MB of ImageNet
FEWEST_SHARDS = 8  # ranks take whole shards
FEATURES = {
    "jpeg": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
    "id": tf.io.FixedLenFeature([], tf.int64),
}

Sample = dict[str, tf.Tensor]
Tensors = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # images, labels, ids


def record(split: Split, index: int) -> bytes:
    jpeg = Path(split.paths[index]).read_bytes()
    if not tf.io.is_jpeg(jpeg):
        pixels = tf.io.decode_image(jpeg, channels=3, expand_animations=False)
        jpeg = tf.io.encode_jpeg(pixels, quality=100, chroma_downsampling=False).numpy()
    example = tf.train.Example()
    example.features.feature["jpeg"].bytes_list.value.append(jpeg)
    example.features.feature["label"].int64_list.value.append(split.labels[index])
    example.features.feature["id"].int64_list.value.append(index)
    return bytes(example.SerializeToString())


def convert(split: Split, out: Path) -> None:
    if split.images is not None:  # what fits in memory is read fastest as one tensor
        shutil.copyfile(split.folder / "images.npy", out / "images.npy")
        return
    # A shuffle buffer mixes only neighbours, so the classes are mixed here.
    order = np.random.default_rng(0).permutation(len(split.paths))
    shards = FEWEST_SHARDS * math.ceil(len(order) / SHARD / FEWEST_SHARDS)
    for shard, indices in enumerate(np.array_split(order, shards)):
        with tf.io.TFRecordWriter(str(out / f"{shard:05}.tfrecord")) as writer:
            for index in indices:
                writer.write(record(split, index))


def random_window(sides: tf.Tensor, smallest: float, seed: tf.Tensor) -> tf.Tensor:
    """`augment.random_box` as top, left, height and width, with all its tries made at once.

    TensorFlow's sample_distorted_bounding_box draws areas and shapes from other distributions.
    """
    whole = tf.cast(sides, tf.float32)  # (2,)
    draws = tf.random.stateless_uniform([TRIES + 1, 2], seed)
    areas = (smallest + (1 - smallest) * draws[:TRIES, :1]) * tf.reduce_prod(whole)
    shapes = WIDEST ** ((2 * draws[:TRIES, 1:] - 1) * [-1.0, 1.0])
    tries = tf.round(tf.sqrt(areas * shapes))  # (TRIES, 2)
    fallback = tf.minimum(whole, tf.round(whole[::-1] * WIDEST))
    sizes = tf.concat([tries, [fallback]], 0)
    first = tf.where(tf.reduce_all((sizes > 0) & (sizes <= whole), 1))[0, 0]
    size = sizes[first]
    corner = tf.where(first < TRIES, draws[TRIES] * (whole - size + 1), (whole - size) / 2)
    return tf.cast(tf.concat([corner, size], 0), tf.int32)


def photographs(job: Job, seeds: tf.data.Dataset) -> tf.data.Dataset:
    def crop(sample: Sample, seed: tf.Tensor) -> Tensors:
        sides = tf.io.extract_jpeg_shape(sample["jpeg"])[:2]
        window = random_window(sides, job.smallest, seed[0])
        part = tf.io.decode_and_crop_jpeg(sample["jpeg"], window, channels=3, fancy_upscaling=False)
        image = tf.cast(
            tf.image.resize(part, [job.size, job.size], antialias=job.options["antialias"]),
            tf.uint8,
        )
        image = tf.image.stateless_random_flip_left_right(image, seed[1])
        return image, sample["label"], sample["id"]

    shards = sorted(map(str, Path(job.place).glob("*.tfrecord")))[job.rank :: job.world_size]
    samples = (
        tf.data.Dataset.from_tensor_slices(shards)
        .shuffle(len(shards), job.seed)
        .interleave(tf.data.TFRecordDataset, cycle_length=FEWEST_SHARDS)
        .map(lambda each: tf.io.parse_single_example(each, FEATURES))
    )
    if job.classes is not None:
        samples = samples.filter(lambda each: tf.reduce_any(each["label"] == job.classes))
    mixed = samples.shuffle(job.options["shuffle"], job.seed)
    crops = tf.data.Dataset.zip(mixed, seeds).map(crop, max(job.workers, 1))
    return crops.batch(job.batch_size)


def arrays(job: Job, seeds: tf.data.Dataset) -> tf.data.Dataset:
    """Augment a batch with one gather. The array is padded once, as tf.pad is slow on uint8."""
    images = np.load(f"{job.place}/images.npy", mmap_mode="r")
    padded = np.pad(images, [(0, 0), (PAD, PAD), (PAD, PAD), (0, 0)])
    (_, height, width, _), (_, down, across, _) = images.shape, padded.shape
    pixels, labels = tf.constant(padded.reshape(-1, 3)), tf.constant(job.split.labels)
    grid = np.arange(down * across).reshape(down, across)
    shifts = sliding_window_view(grid, (height, width)).reshape(-1, height, width)
    ways = tf.constant(np.concatenate([shifts, shifts[..., ::-1]]))  # (162, H, W)

    def shift(ids: tf.Tensor, seed: tf.Tensor) -> Tensors:
        chosen = tf.random.stateless_uniform(tf.shape(ids), seed[0], 0, len(ways), tf.int32)
        places = tf.gather(ways, chosen) + ids[:, None, None] * grid.size  # (B, H, W)
        return tf.gather(pixels, places), tf.gather(labels, ids), ids

    mine = job.order(0)
    ids = tf.data.Dataset.from_tensor_slices(mine).shuffle(len(mine), job.seed)
    return tf.data.Dataset.zip(ids.batch(job.batch_size), seeds).map(shift, max(job.workers, 1))


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    # Seeded stateful operators would repeat their draws in every epoch.
    draws = tf.data.Dataset.random(job.seed * job.world_size + job.rank, True)
    seeds = draws.batch(2).batch(2)  # two seeds of two numbers
    batches = photographs(job, seeds) if job.split.images is None else arrays(job, seeds)
    options = tf.data.Options()
    options.threading.private_threadpool_size = max(job.workers, 1)
    options.threading.max_intra_op_parallelism = 1
    batches = batches.prefetch(job.options["prefetch"]).with_options(options)
    while True:
        yield (Batch(*batch) for batch in batches.as_numpy_iterator())
