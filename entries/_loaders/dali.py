"""NVIDIA DALI with every operator on the CPU: a pool of threads that decode only the crop."""

import io
import math
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np
from nvidia.dali import Pipeline, fn, types

from _loaders.augment import PAD, TRIES, WIDEST
from _loaders.job import Batch, Bytes, Integers, Job


def pipeline_for(job: Job) -> Pipeline:
    return Pipeline(
        job.batch_size,
        num_threads=max(job.workers, 1),
        device_id=None,
        seed=job.seed * job.world_size + job.rank,
        prefetch_queue_depth=job.options["prefetch"],
    )


def photographs(job: Job) -> Iterator[Iterable[Batch]]:
    wanted = job.wanted().tolist()
    with pipeline_for(job) as pipeline:
        files, positions = fn.readers.file(
            file_root=job.place,
            files=[job.split.paths[i].removeprefix(f"{job.split.folder}/") for i in wanted],
            labels=wanted,
            shuffle_after_epoch=True,
            shuffle_after_epoch_seed=job.seed,
            shard_id=job.rank,
            num_shards=job.world_size,
            # Without this, an epoch's last batch would be filled from the next epoch.
            pad_last_batch=True,
        )
        crops = fn.decoders.image_random_crop(
            files,
            output_type=types.RGB,
            random_area=[job.smallest, 1.0],
            random_aspect_ratio=[1 / WIDEST, WIDEST],
            num_attempts=TRIES,
            adjust_orientation=False,
            use_fast_idct=True,
        )
        scaled = fn.resize_crop_mirror(
            crops,
            size=[job.size, job.size],
            antialias=job.options["antialias"],
            mirror=fn.random.coin_flip(),
        )
        pipeline.set_outputs(scaled, positions)
    # The reader pads every shard to as many whole batches as the longest has.
    start, end = (len(wanted) * rank // job.world_size for rank in (job.rank, job.rank + 1))
    longest = math.ceil(len(wanted) / job.world_size)

    def epoch() -> Iterator[Batch]:
        for first in range(0, longest, job.batch_size):
            images, ids = (np.asarray(each.as_tensor()) for each in pipeline.run())
            if left := end - start - first:
                yield Batch(images[:left], job.split.labels[ids[:left, 0]], ids[:left, 0])

    while True:
        yield epoch()


def read_array(job: Job) -> Bytes:
    """DALI's readers want a file for each image, so the array is fetched whole in every epoch."""
    if not job.remote:
        return np.asarray(np.load(f"{job.place}/images.npy", mmap_mode="r"))
    with Pipeline(1, num_threads=1, device_id=None, prefetch_queue_depth=1) as pipeline:
        name = np.frombuffer(f"{job.place}/images.npy".encode(), np.uint8)
        pipeline.set_outputs(fn.io.file.read(fn.external_source([[name]])))
    return np.asarray(np.load(io.BytesIO(pipeline.run()[0].at(0))))


def arrays(job: Job) -> Iterator[Iterable[Batch]]:
    def batches(epoch: int) -> list[Integers]:
        order = job.order(epoch)
        return np.split(order, range(job.batch_size, len(order), job.batch_size))

    def source() -> Iterator[Bytes]:
        """The ids bypass the pipeline, where each extra tensor costs microseconds a sample."""
        for epoch in count():
            array = read_array(job)
            yield from (array[ids] for ids in batches(epoch))

    with pipeline_for(job) as pipeline:
        images = fn.external_source(source(), layout="HWC")
        shift = fn.random.uniform(values=list(range(-PAD, PAD + 1)), shape=[2])
        matrix = fn.transforms.translation(offset=shift)
        shifted = fn.warp_affine(images, matrix, interp_type=types.INTERP_NN, fill_value=0)
        pipeline.set_outputs(fn.flip(shifted, horizontal=fn.random.coin_flip()))
    for epoch in count():
        yield (
            Batch(np.asarray(pipeline.run()[0].as_tensor()), job.split.labels[ids], ids)
            for ids in batches(epoch)
        )


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    return photographs(job) if job.split.images is None else arrays(job)
