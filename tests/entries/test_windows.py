"""Training on windows of SQuAD's passages."""

import numpy as np
import pytest
from _common.squad import Corpus
from _common.text import tokenise
from _common.windows import window_at, windowed

from dawnbench.entry import Config


def cut(spans, tokens, seed=0, length=20):
    """Give the window's words and spans. Word n of the passage has the id n + 1."""
    corpus = Corpus()
    corpus.add_question(corpus.add_passage(tokenise(" ".join(map(str, range(length))))), "Who?")
    asked, answers = windowed(corpus, np.array([spans]), np.array([0]), tokens, [seed])
    return (asked.passages[asked.questions[0].passage] - 1).tolist(), answers[0].tolist()


@pytest.mark.parametrize(
    ("span", "starts"), [((9, 10), {6, 7, 8, 9}), ((1, 1), {0, 1}), ((19, 19), {15})]
)
def test_a_window_takes_every_place_that_holds_the_answer_and_no_other(span, starts):
    found = set()
    for seed in range(100):
        words, [(first, last)] = cut([span], 5, seed)
        assert words == list(range(words[0], words[0] + 5))
        assert (words[first], words[last]) == span
        found.add(words[0])
    assert found == starts


def test_an_occurrence_counts_only_if_the_window_holds_it_whole():
    spans = [(0, 0), (2, 3), (4, 5), (12, 12), (-1, -1)]
    assert cut(spans, 5)[1] == [[0, 0], [2, 3], [-1, -1], [-1, -1], [-1, -1]]


def test_a_long_answer_widens_its_window_and_a_short_passage_stays_whole():
    assert cut([(3, 9)], 5) == ([3, 4, 5, 6, 7, 8, 9], [[0, 6]])
    assert cut([(1, 2)], 5, length=3) == cut([(1, 2)], 0, length=3) == ([0, 1, 2], [[1, 2]])


def test_passages_are_whole_after_the_last_window():
    windows = [Config({"tokens": 32, "until": 0.5}), Config({"tokens": 64, "until": 0.9})]
    assert [window_at(windows, done) for done in (0, 0.49, 0.5, 0.9)] == [32, 32, 64, 0]
