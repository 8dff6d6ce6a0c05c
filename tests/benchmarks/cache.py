"""What the check before a run costs: `python cache.py TASK`, or `python cache.py FILES`.

Given a number, it generates that many photographs and uses a temporary cache.
"""

import io
import os
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from dawnbench import tasks
from dawnbench.tasks import datasets


def seconds(call):
    began, used = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - began, time.process_time() - used


def report(name, samples):
    wall, processor = map(statistics.median, zip(*samples, strict=True))
    print(f"{name}: {wall:.3f} s, {processor:.3f} s of processor time")


def make_up(folder, count):
    Image.new("RGB", (16, 16)).save(jpeg := io.BytesIO(), "JPEG")
    for number in range(count):
        split = "val" if number >= count * 0.96 else "train"
        (place := folder / split / f"n{number % 1000:08}").mkdir(parents=True, exist_ok=True)
        (place / f"{number}.JPEG").write_bytes(jpeg.getvalue())


with TemporaryDirectory() as scratch:
    if sys.argv[1].isdecimal():
        os.environ["DAWNBENCH_HOME"] = f"{scratch}/home"
        task = tasks.find("imagenet")
        make_up(copy := Path(scratch, "copy"), int(sys.argv[1]))
        report("supplying", [seconds(lambda: datasets.supply(task, copy, {}))])
        next(datasets.obtain(task).train.glob("*/*")).write_bytes(b"")
        report("repairing one file", [seconds(lambda: datasets.obtain(task))])
    else:
        datasets.obtain(task := tasks.find(sys.argv[1]))
    report("the check", [seconds(lambda: datasets.obtain(task)) for _ in range(5)])
