"""Tokenising, GloVe vectors and a vocabulary."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float32]

# This splits text as GloVe's corpus was split: "1,000.5" stays whole, "isn't" becomes "is" and
# "n't", and "Ada's" becomes "Ada" and "'s".
TOKEN = re.compile(r"\d+(?:[.,]\d+)+|\w+(?=n't\b)|n't\b|'s\b|\w+|\S")
STEM_LETTERS = 5  # A word's stem is its first letters, so "invented" matches "inventor".


@dataclass(frozen=True)
class Tokens:
    """A text cut into words: `words[i]` is `text[starts[i]:ends[i]]`."""

    words: list[str]
    starts: list[int]
    ends: list[int]


def tokenise(text: str) -> Tokens:
    found = list(TOKEN.finditer(text))
    return Tokens([m[0] for m in found], [m.start() for m in found], [m.end() for m in found])


@dataclass(frozen=True)
class Glove:
    """Word vectors. Row 0 is all zeros, for the words that GloVe lacks."""

    rows: dict[str, int]
    vectors: Floats

    def row(self, word: str) -> int:
        """Find the word's row, or 0. GloVe 6B is lower case, and has many names without accents."""
        word = word.lower()
        if word not in self.rows:
            letters = unicodedata.normalize("NFD", word)
            word = "".join(letter for letter in letters if not unicodedata.combining(letter))
        return self.rows.get(word, 0)


@cache  # scoring loads many checkpoints in one process
def read_glove(path: Path) -> Glove:
    # Some words are or hold Unicode spaces and line breaks, so only " " and "\n" separate.
    with path.open(encoding="utf-8", newline="\n") as file:
        lines = [line.split(" ", 1) for line in file if " " in line]
    vectors = np.loadtxt((numbers for _, numbers in lines), dtype=np.float32, ndmin=2)
    rows = {word: row for row, (word, _) in enumerate(lines, start=1)}
    return Glove(rows, np.pad(vectors, ((1, 0), (0, 0))))


class Vocabulary:
    """Gives each new word the next id. Id 0 is padding.

    A model never sees these ids, only a word's spelling and GloVe vector. So checkpoints store no
    vocabulary, and a word that was not in the training split needs no special case.
    """

    def __init__(self) -> None:
        self._ids = {"": 0}

    def encode(self, words: Iterable[str]) -> Integers:
        ids = self._ids
        return np.array([ids.setdefault(word, len(ids)) for word in words], dtype=np.int64)

    def spellings(self, width: int) -> NDArray[np.uint8]:
        """Return (words, width) bytes: each word's UTF-8, cut or zero-padded to `width`."""
        spelt = np.array([word.encode(errors="replace") for word in self._ids], dtype=f"S{width}")
        return spelt.view(np.uint8).reshape(-1, width)

    def vectors(self, glove: Glove) -> Floats:
        """Return each word's GloVe vector, as (words, dimension)."""
        return glove.vectors[[glove.row(word) for word in self._ids]]

    def forms(self) -> Integers:
        """Return (words, 2) ids: one for the word in lower case, and one for its stem."""
        lower = [word.lower() for word in self._ids]
        stems = [word[:STEM_LETTERS] for word in lower]
        return np.stack([Vocabulary().encode(lower), Vocabulary().encode(stems)], axis=1)
