"""For a task's `audit.alter`: changing items slightly, so that their truths hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dawnbench.tasks.base import Task

FILLERS = ("then", "exactly", "please", "again")


def pixels(task: Task, images: NDArray[np.uint8], draw: np.random.Generator) -> NDArray[np.uint8]:
    """Half of the values move by one level."""
    steps = draw.choice(np.array([-1, 0, 0, 1], np.int16), images.shape)
    return np.asarray(np.clip(images + steps, 0, getattr(task, "brightest", 255)), np.uint8)


def questions(task: Task, items: list[Any], draw: np.random.Generator) -> list[Any]:
    """The question ends in one more word, and each text has one of its spaces doubled."""
    return [
        {
            "context": _spaced(item["context"], draw),
            "question": _spaced(f"{item['question'].rstrip('? ')} {draw.choice(FILLERS)}?", draw),
        }
        for item in items
    ]


def _spaced(text: str, draw: np.random.Generator) -> str:
    words = text.split(" ")
    words[draw.integers(max(len(words) - 1, 1))] += " "
    return " ".join(words)
