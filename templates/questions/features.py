"""From questions to the rows that the model classifies: one for each word of the passage.

Class 1 says that the word is part of the answer, and the likeliest word is the prediction.
"""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

TRAINING_QUESTIONS = 2000
WORD = re.compile(r"\w+")


def training_rows(data: Path) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    articles = json.loads((data / "train.json").read_bytes())["data"]
    every = ((p["context"], qa) for a in articles for p in a["paragraphs"] for qa in p["qas"])
    items, labels = [], []
    for context, qa in itertools.islice(every, TRAINING_QUESTIONS):
        items.append({"context": context, "question": qa["question"]})
        start = qa["answers"][0]["answer_start"]
        answer = range(start, start + len(qa["answers"][0]["text"]))
        labels += [word.start() in answer for word in WORD.finditer(context)]
    return rows(items), np.array(labels, np.int64)


def rows(items: Any) -> NDArray[np.float32]:
    """(words in all the passages, 8)"""
    described = []
    for item in items:
        asked = set(WORD.findall(item["question"].lower()))
        words = WORD.findall(item["context"])
        shared = [word.lower() in asked for word in words]
        for at, word in enumerate(words):
            before = [sum(shared[max(at - span, 0) : at]) / span for span in (1, 8)]
            after = [sum(shared[at + 1 : at + 1 + span]) / span for span in (1, 8)]
            looks = [word.istitle(), word.isdigit(), len(word) / 10]
            described.append([shared[at], *before, *after, *looks])
    return np.array(described, np.float32)


def predictions(items: Any, logits: NDArray[np.float32]) -> Any:
    scores = iter(logits[:, 1] - logits[:, 0])
    return [max(WORD.findall(item["context"]), key=lambda _: next(scores)) for item in items]
