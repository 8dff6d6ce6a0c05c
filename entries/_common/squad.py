"""Reads SQuAD into arrays, batches it by length, and turns a model's scores into answers."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from _common.spans import answer_spans, best_spans
from _common.text import TOKEN, Integers, Tokens, Vocabulary, tokenise
from dawnbench.entry import Config

Array = TypeVar("Array")

# Lengths are padded to multiples of these, because kernels are compiled and cached per shape.
WORDS_STEP = 64
TOKENS_STEP = 4


@dataclass(frozen=True)
class Batch(Generic[Array]):
    """B questions about P passages, in W distinct words. Tokens index `words`; 0 is padding."""

    words: Array  # (W,) ids in the vocabulary
    passages: Array  # (P, T)
    questions: Array  # (B, J)
    passage_of: Array  # (B,) each question's row of `passages`


class Question(NamedTuple):
    passage: int
    words: Integers


@dataclass
class Corpus:
    """Passages and the questions about them, as word ids."""

    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    passages: list[Integers] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def add_passage(self, tokens: Tokens) -> int:
        self.passages.append(self.vocabulary.encode(tokens.words))
        return len(self.passages) - 1

    def add_question(self, passage: int, text: str) -> None:
        self.questions.append(Question(passage, self.vocabulary.encode(TOKEN.findall(text))))

    def batch(self, chosen: Integers) -> Batch[Integers]:
        """Build a batch of the chosen questions. It stores each passage and each word only once."""
        asked = [self.questions[i] for i in chosen]
        distinct, passage_of = np.unique([q.passage for q in asked], return_inverse=True)
        passages = pad([self.passages[i] for i in distinct], TOKENS_STEP)
        questions = pad([q.words for q in asked], TOKENS_STEP)
        words = np.unique(np.concatenate([[0], passages.ravel(), questions.ravel()]))
        return Batch(
            words=pad([words], WORDS_STEP)[0],
            passages=np.searchsorted(words, passages),
            questions=np.searchsorted(words, questions),
            passage_of=passage_of,
        )


def pad(rows: Sequence[Integers], step: int) -> Integers:
    """Stack the rows, zero-padded to the smallest multiple of `step` that fits them all."""
    longest = max(1, *map(len, rows))
    padded = np.zeros((len(rows), longest + -longest % step), dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def read_training(path: Path, longest_passage: int, occurrences: int) -> tuple[Corpus, Integers]:
    """Read the training split, and return its corpus and its answers.

    The answers are (questions, occurrences, 2) first and last tokens, padded with -1.
    """
    corpus, answers = Corpus(), []
    for article in json.loads(path.read_bytes())["data"]:
        for paragraph in article["paragraphs"]:
            context = paragraph["context"]
            tokens = tokenise(context)
            if len(tokens.words) > longest_passage:
                continue
            passage = corpus.add_passage(tokens)
            for item in paragraph["qas"]:
                given = item["answers"][0]
                if spans := answer_spans(context, tokens, given["text"], given["answer_start"]):
                    corpus.add_question(passage, item["question"])
                    answers.append((spans + [(-1, -1)] * occurrences)[:occurrences])
    return corpus, np.array(answers, dtype=np.int64)


def training_batches(corpus: Corpus, config: Config, seed: int) -> Iterator[Integers]:
    """Yield batches of question indices for ever. A batch's passages have similar lengths.

    Up to `length_jitter` tokens of noise are added to the lengths before sorting, so batches differ
    between epochs. With `batch_by_passage`, the questions about one passage get the same noise,
    which keeps them together.
    """
    size, random = config.batch_size, np.random.default_rng(seed)
    passage_of = np.array([question.passage for question in corpus.questions])
    lengths = np.array([len(passage) for passage in corpus.passages])[passage_of]
    if config.windows:  # Windows are all of one length, so only the questions would be padded.
        lengths = np.array([len(question.words) for question in corpus.questions])
    while True:
        if config.batch_by_passage:
            blur = random.random(len(corpus.passages))[passage_of]
        else:
            blur = random.random(len(lengths))
        # Each epoch drops a different random remainder that would not fill a batch.
        kept = random.permutation(len(lengths))[len(lengths) % size :]
        order = kept[np.argsort((lengths + config.length_jitter * blur)[kept])]
        yield from random.permutation(order.reshape(-1, size))


def prediction_batches(corpus: Corpus, size: int) -> list[Integers]:
    """Split all question indices into batches, sorted by passage length and then by passage."""
    keys = [(len(corpus.passages[q.passage]), q.passage) for q in corpus.questions]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    return [order[i : i + size] for i in range(0, len(order), size)]


Scorer = Callable[[Integers], NDArray[np.float32]]
"""Maps question indices to (B, T, 2) log-probabilities of each token as start and end."""


def answer(
    items: list[dict[str, str]], config: Config, scorer_of: Callable[[Corpus], Scorer]
) -> list[str]:
    """Answer each item with the text of the most probable span of its passage."""
    corpus = Corpus()
    tokens = {text: tokenise(text) for text in dict.fromkeys(item["context"] for item in items)}
    numbers = {text: corpus.add_passage(tokens[text]) for text in tokens}
    for item in items:
        corpus.add_question(numbers[item["context"]], item["question"])
    score = scorer_of(corpus)

    answers = [""] * len(items)
    for chosen in prediction_batches(corpus, config.batch_size):
        log_p = score(chosen)
        spans = best_spans(log_p[:, :, 0], log_p[:, :, 1], config.longest_answer)
        for i, (first, last) in zip(chosen, spans, strict=True):
            text = items[i]["context"]
            if tokens[text].words:
                answers[i] = text[tokens[text].starts[first] : tokens[text].ends[last]]
    return answers
