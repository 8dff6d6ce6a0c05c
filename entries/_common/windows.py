"""Cuts training passages down to windows around their answers.

An LSTM's work grows with the length of the passage, but most of what a question teaches lies near
its answer. Prediction always reads the whole passage.
"""

import numpy as np

from _common.squad import Corpus, Question
from _common.text import Integers
from dawnbench.entry import Config


def window_at(windows: list[Config], progress: float) -> int:
    """Return the window's tokens when `progress` (0 to 1) of the run is done. 0 is no window."""
    return next((window.tokens for window in windows if progress < window.until), 0)


def windowed(
    corpus: Corpus, answers: Integers, chosen: Integers, tokens: int, seed: list[int]
) -> tuple[Corpus, Integers]:
    """Return a corpus of only the chosen questions, and their answers in it.

    Each question gets `tokens` tokens of its passage, at a random place that holds the labelled
    answer. Other occurrences of the answer count only if the window holds them whole.
    """
    asked, spans = [corpus.questions[i] for i in chosen], answers[chosen]
    if not tokens:
        return Corpus(corpus.vocabulary, corpus.passages, asked), spans
    passages = [corpus.passages[question.passage] for question in asked]
    first, last = spans[:, 0].T
    lengths = np.array([len(passage) for passage in passages])
    widths = np.minimum(np.maximum(tokens, last - first + 1), lengths)
    starts = np.random.default_rng(seed).integers(last - widths + 1, first, endpoint=True)
    starts = starts.clip(0, lengths - widths)

    spans = spans - starts[:, None, None]
    spans[(spans[:, :, 0] < 0) | (spans[:, :, 1] >= widths[:, None])] = -1
    cut = [passage[a:b] for passage, a, b in zip(passages, starts, starts + widths, strict=True)]
    questions = [Question(row, question.words) for row, question in enumerate(asked)]
    return Corpus(corpus.vocabulary, cut, questions), spans
