"""Selects the sentences of a passage that share rare words with the question."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

# A sentence ends at . ! or ? before a capital or a digit, but not at an initial or at "St.".
BOUNDARY = re.compile(r"""[.!?](?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)["”)\]]*\s+(?=["“(]?[A-Z0-9])""")
STEM = re.compile(r"(\w{1,5})\w*")  # "invented" matches "inventor"


def split(passage: str) -> list[str]:
    """Split a passage into sentences, keeping all its characters."""
    edges = [0, *(match.end() for match in BOUNDARY.finditer(passage)), len(passage)]
    return [passage[start:end] for start, end in pairwise(edges)]


def stems(text: str) -> set[str]:
    return set(STEM.findall(text.lower()))


@dataclass(frozen=True)
class Selector:
    rarity: dict[str, float]
    """Each stem's inverse document frequency over training sentences."""
    unseen: float
    """The rarity of a stem that no training sentence has."""
    threshold: float = 0.0
    """A sentence is kept if its score is at least this fraction of the passage's best."""

    def scores(self, question: str, sentences: Sequence[str]) -> list[float]:
        """Score each sentence from 0 to 1. A stem weighs less if several sentences have it."""
        asked = stems(question)
        shared = [asked & stems(sentence) for sentence in sentences]
        spread = Counter(stem for each in shared for stem in each)
        worth = {s: self.rarity.get(s, self.unseen) / math.sqrt(n) for s, n in spread.items()}
        totals = [math.fsum(worth[stem] for stem in each) for each in shared]
        best = max(totals)
        return [total / best if best else 1.0 for total in totals]

    def shorten(self, question: str, passage: str) -> str:
        if not self.threshold:
            return passage
        sentences = split(passage)
        scored = zip(sentences, self.scores(question, sentences), strict=True)
        return "".join(sentence for sentence, score in scored if score >= self.threshold)


def fit(items: Sequence[dict[str, str]], truths: Sequence[list[str]], recall: float) -> Selector:
    """Fit the highest threshold that keeps `recall` of the answers, plus two standard errors."""
    may_lose = 1 - recall - 2 * math.sqrt(recall * (1 - recall) / len(items))
    if may_lose <= 0:
        return Selector({}, 0)  # reads everything
    passages = {item["context"]: split(item["context"]) for item in items}
    sentences = [sentence for each in passages.values() for sentence in each]
    counts = Counter(stem for sentence in sentences for stem in stems(sentence))
    rarity = {stem: math.log((len(sentences) + 1) / (n + 1)) for stem, n in counts.items()}
    selector = Selector(rarity, unseen=math.log(len(sentences) + 1))

    def strictest(item: dict[str, str], answers: list[str]) -> float:
        """The highest threshold that keeps an answer: 0 if none lies within one sentence."""
        own = passages[item["context"]]
        scored = zip(own, selector.scores(item["question"], own), strict=True)
        return max((score for text, score in scored if any(a in text for a in answers)), default=0)

    threshold = np.quantile(list(map(strictest, items, truths)), may_lose, method="lower")
    return Selector(rarity, selector.unseen, float(threshold))
