"""Tokens, word vectors, answer spans and batches of SQuAD: all that needs no framework."""

import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from _common.spans import answer_spans, best_spans
from _common.squad import Corpus, prediction_batches, read_training, training_batches
from _common.text import Vocabulary, read_glove, tokenise

from dawnbench.entry import Config


def test_text_is_cut_as_gloves_corpus_was() -> None:
    words = tokenise("Ada's well-known engine isn't $1,000.50 (yet).").words
    assert "|".join(words) == "Ada|'s|well|-|known|engine|is|n't|$|1,000.50|(|yet|)|."


@pytest.mark.parametrize(
    "text", ["", " \n", "a  b\tc", "Beyonc\u00e9\u00a0\U0001f600 e\u0301 n't'"]
)
def test_offsets_point_at_the_words_and_only_space_is_lost(text: str) -> None:
    tokens = tokenise(text)
    assert [text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)] == tokens.words
    assert "".join(tokens.words) == "".join(text.split())


def test_glove_words_may_hold_odd_spaces_quotes_and_hashes(tmp_path: Path) -> None:
    words = ["\u0085", "a\u00a0b", "\u2028", '"', "#"]
    lines = "".join(f"{word} {n} -1.5\n" for n, word in enumerate(words))
    (tmp_path / "glove.txt").write_bytes(lines.encode())
    glove = read_glove(tmp_path / "glove.txt")
    assert [list(glove.vectors[glove.row(word)]) for word in words] == [[n, -1.5] for n in range(5)]


def test_a_word_finds_its_vector_in_any_case_or_accent_and_else_gets_zeros(tmp_path: Path) -> None:
    (tmp_path / "glove.txt").write_bytes("cafe 1 2\nn\u00e9 3 4\nne 5 6\n".encode())
    vocabulary = Vocabulary()
    ids = vocabulary.encode(["Caf\u00e9", "N\u00e9", "tea"])
    vectors = vocabulary.vectors(read_glove(tmp_path / "glove.txt"))
    assert vectors[ids].tolist() == [[1, 2], [3, 4], [0, 0]]


def test_spellings_are_bytes_cut_or_padded_to_the_width() -> None:
    vocabulary = Vocabulary()
    ids = vocabulary.encode(["A", "abcd", "\u00e9"])
    assert vocabulary.spellings(3)[ids].tolist() == [[65, 0, 0], [97, 98, 99], [195, 169, 0]]


@pytest.mark.parametrize(
    ("answer", "offset", "spans"),
    [
        ("one", 20, [(5, 5), (0, 0)]),  # the marked one first, and not the one inside "money"
        ("one", 3, [(0, 0), (5, 5)]),  # a wrong offset
        ("mon", 9, [(2, 2)]),  # a marked part of a token
        ("has money,", 5, [(1, 3)]),
        ("two", 0, []),
        (" ", 3, []),
    ],
)
def test_an_answer_is_found_wherever_it_occurs(
    answer: str, offset: int, spans: list[tuple[int, int]]
) -> None:
    context = "one  has money, and one"
    assert answer_spans(context, tokenise(context), answer, offset) == spans


@pytest.mark.parametrize(("length", "longest"), [(1, 1), (3, 20), (30, 1), (30, 5)])
def test_the_best_span_is_the_one_that_brute_force_finds(length: int, longest: int) -> None:
    starts, ends = np.random.default_rng(0).standard_normal((2, 50, length), dtype=np.float32)
    allowed = [(i, j) for i in range(length) for j in range(length) if 0 <= j - i < longest]
    for start, end, found in zip(starts, ends, best_spans(starts, ends, longest), strict=True):
        assert tuple(found) == max((start[i] + end[j], (i, j)) for i, j in allowed)[1]


def test_training_leaves_out_long_passages_and_absent_answers(tmp_path: Path) -> None:
    qas = [{"question": "?", "answers": [{"text": t, "answer_start": 2}]} for t in ("b c", "z")]
    paragraphs = [{"context": text, "qas": qas} for text in ("a b c d e", "a b c")]
    (tmp_path / "train.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    corpus, answers = read_training(tmp_path / "train.json", longest_passage=4, occurrences=2)
    assert len(corpus.questions) == 1
    assert answers.tolist() == [[[1, 2], [-1, -1]]]


@pytest.fixture
def corpus() -> Corpus:
    """Passages of 10, 20 ... 100 tokens, with four questions each."""
    corpus = Corpus()
    for length in (50, 10, 100, 30, 90, 20, 80, 40, 70, 60):
        passage = corpus.add_passage(tokenise(" ".join(map(str, range(length)))))
        for number in range(4):
            corpus.add_question(passage, f"Where is {number}?")
    return corpus


@pytest.mark.parametrize("by_passage", [True, False])
def test_an_epoch_has_each_question_once_among_passages_of_like_length(
    corpus: Corpus, by_passage: bool
) -> None:
    config = Config(
        {"batch_size": 8, "length_jitter": 4, "batch_by_passage": by_passage, "windows": []}
    )
    epoch = list(islice(training_batches(corpus, config, seed=0), 5))
    assert sorted(np.concatenate(epoch)) == list(range(40))
    for chosen in epoch:
        assert np.ptp((corpus.batch(chosen).passages > 0).sum(axis=1)) == 10


def test_prediction_leaves_no_question_out(corpus: Corpus) -> None:
    assert sorted(np.concatenate(prediction_batches(corpus, 7))) == list(range(40))


def test_a_batch_holds_each_passage_once_and_spells_it_unchanged(corpus: Corpus) -> None:
    batch = corpus.batch(np.array([4, 0, 5]))
    assert len(batch.passages) == 2
    for row, passage in zip(batch.passage_of, (1, 0, 1), strict=True):
        assert list(np.trim_zeros(batch.words[batch.passages[row]])) == list(
            corpus.passages[passage]
        )
