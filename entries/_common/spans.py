"""Finds answer spans: from the answer's text in training, and from scores in prediction."""

from bisect import bisect_left, bisect_right

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from _common.text import Floats, Integers, Tokens


def answer_spans(context: str, tokens: Tokens, answer: str, offset: int) -> list[tuple[int, int]]:
    """Return (first token, last token) for each occurrence of the answer in the context.

    The labelled occurrence at `offset` comes first, and counts even if it splits a token. Others
    must be whole tokens, so that the answer "one" is not found in "money".
    """

    def covering(start: int) -> tuple[int, int]:
        return bisect_right(tokens.ends, start), bisect_left(tokens.starts, start + len(answer)) - 1

    if not answer.strip():
        return []
    spans = [covering(offset)] if context[offset : offset + len(answer)] == answer else []
    start = -1
    while (start := context.find(answer, start + 1)) >= 0:
        first, last = covering(start)
        if start != offset and context[tokens.starts[first] : tokens.ends[last]] == answer.strip():
            spans.append((first, last))
    return spans


def best_spans(start: Floats, end: Floats, longest: int) -> Integers:
    """Return each row's most probable span of at most `longest` tokens, as (B, 2) first and last.

    `start` and `end` are (B, T) log-probabilities, which must be very low on padding.
    """
    end = np.pad(end, ((0, 0), (0, longest - 1)), constant_values=-np.inf)
    scores = start[:, :, None] + sliding_window_view(end, longest, axis=1)  # (B, T, longest)
    first, extra = np.divmod(scores.reshape(len(scores), -1).argmax(axis=1), longest)
    return np.stack([first, first + extra], axis=1)
