"""Answers as spans of tokens: from an answer's text for training, from scores for prediction."""

from bisect import bisect_left, bisect_right

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from _common.text import Floats, Integers, Tokens


def answer_spans(context: str, tokens: Tokens, answer: str, offset: int) -> list[tuple[int, int]]:
    """Each (first token, last token) that gives the answer, beginning with the one at `offset`.

    The marked occurrence counts even when it cuts a token. Others must be whole tokens, so that the
    answer "one" is not found in "money".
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
    """(B, 2): the first <= last, `longest` tokens at most, with the top start[first] + end[last].

    `start` and `end` are (B, T) log-probabilities, very low on padding.
    """
    end = np.pad(end, ((0, 0), (0, longest - 1)), constant_values=-np.inf)
    scores = start[:, :, None] + sliding_window_view(end, longest, axis=1)  # (B, T, longest)
    first, extra = np.divmod(scores.reshape(len(scores), -1).argmax(axis=1), longest)
    return np.stack([first, first + extra], axis=1)
