"""Answers a question about a passage of any length, with a sliding window."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from _common.engines import Forward
from _common.spans import best_spans
from tokenizers import Tokenizer

from dawnbench.entry import Config

ANSWER_CHARACTERS = 10_000  # the task's limit; one unknown token can stand for a word of any length


@dataclass(frozen=True)
class Reader:
    tokenizer: Tokenizer
    model: Forward
    tokens: Config
    """The `tokens` block of config.yaml."""

    def answer(self, question: str, passage: str) -> str:
        """Return the text of the span with the highest logits in any window."""
        opening, separator = map(self.tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        asked = self.tokenizer.encode(question, add_special_tokens=False).ids
        prefix = [opening, *asked[: self.tokens.question], separator]
        encoded = self.tokenizer.encode(passage, add_special_tokens=False)
        if not (ids := encoded.ids):
            return ""
        candidates = []
        for window in windows(len(ids), self.tokens.window - len(prefix) - 1, self.tokens.overlap):
            row = np.array([[*prefix, *ids[window], separator]], np.int64)  # (1, T)
            start, end = self.model(row)[0, len(prefix) : -1].T  # each (window,)
            ((first, last),) = best_spans(start[None], end[None], self.tokens.answer)
            candidates.append((start[first] + end[last], window.start + first, window.start + last))
        _, first, last = max(candidates)
        offsets = encoded.offsets
        return passage[offsets[first][0] : offsets[last][1]][:ANSWER_CHARACTERS]


def windows(length: int, size: int, overlap: int) -> Iterator[slice]:
    """Cover `length` tokens with windows of `size` tokens that overlap by `overlap`."""
    if size <= overlap:
        raise ValueError("tokens.window must be over tokens.question + tokens.overlap + 3")
    for start in range(0, max(length - overlap, 1), size - overlap):
        yield slice(start, start + size)
