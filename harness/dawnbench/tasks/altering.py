"""Ready-made `audit.alter` hooks. Each perturbs a batch slightly, so that its labels stay true."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dawnbench.tasks.base import Task

FILLERS = ("then", "exactly", "please", "again")


def pixels(task: Task, images: NDArray[np.uint8], draw: np.random.Generator) -> NDArray[np.uint8]:
    """Add 1 or -1 to a random half of the pixel values."""
    steps = draw.choice(np.array([-1, 0, 0, 1], np.int16), images.shape)
    return np.asarray(np.clip(images + steps, 0, getattr(task, "brightest", 255)), np.uint8)


def questions(task: Task, items: list[Any], draw: np.random.Generator) -> list[Any]:
    """Append a filler word to each question, and double one space in it and in its passage."""
    return [
        {
            "context": _double_a_space(item["context"], draw),
            "question": _double_a_space(
                f"{item['question'].rstrip('? ')} {draw.choice(FILLERS)}?", draw
            ),
        }
        for item in items
    ]


def _double_a_space(text: str, draw: np.random.Generator) -> str:
    words = text.split(" ")
    words[draw.integers(max(len(words) - 1, 1))] += " "
    return " ".join(words)
