"""SQuAD 1.1: answering a question with a span of its passage."""

import itertools
import json
import math
import random
import re
import string
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dawnbench.data import parquet, shards
from dawnbench.system import UserError
from dawnbench.system.files import decompressed, digest, read_json, walk
from dawnbench.tasks.base import Task, Validation

LONGEST_ANSWER = 10_000
_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FIELDS = {"version", "data", "title", "paragraphs", "context", "qas", "id", "question", "answers"}
_FIELDS |= {"text", "answer_start"}
_SPLITS, _COLUMNS = ("train", "validation"), ("id", "title", "context", "question", "answers")
_JSON = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
_VERSION_2 = re.compile(r"(train|dev)-v2\.0\.json(\.gz)?")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_MADE_UP_WORDS = ["".join(p) for p in itertools.product("bdklm", "aeiou", "nrst", "ao")]


class Squad(Task):
    unpacked_as = "Hugging Face's rows, as parquet or JSON files"

    def find_unpacked(self, root: Path) -> dict[str, Path]:
        found = parquet.find(root, _SPLITS, _COLUMNS)
        if found := found or shards.find(root, _SPLITS, _JSON, _has_rows):
            return found
        under = (folder / name for folder, _, names in walk(root) for name in names)
        if newer := next((p for p in (root, *under) if _VERSION_2.fullmatch(p.name)), None):
            raise UserError(
                f"{newer} is SQuAD 2.0, not 1.1. The task needs train-v1.1.json and "
                f"dev-v1.1.json, which `dawnbench data {self.name}` downloads."
            )
        return {}

    def prepare(self, files: Mapping[str, Path], out: Path) -> str:
        splits = [shards.of(files, split) for split in _SPLITS]
        train, dev = map(_read, splits if splits[0] else ([path] for path in files.values()))
        return _write(train, dev, out)

    def generate(self, out: Path) -> str:
        draw = random.Random(0)
        return _write(_made_up(draw, "train", 50), _made_up(draw, "dev", 16), out)

    def stand_in(self, asset: str, path: Path) -> None:
        width = int(re.findall(r"(\d+)d", asset)[-1])
        draw = random.Random(0)
        with path.open("w", encoding="utf-8") as file:
            for word in ("what", "follows", "?", ".", *_MADE_UP_WORDS):
                print(word, *(f"{draw.gauss(0, 0.5):.4f}" for _ in range(width)), file=file)

    def validation(self, folder: Path) -> Validation:
        rows = list(_questions(read_json(folder / "validation.json")))
        ids, passages = [qa["id"] for _, qa in rows], [context for context, _ in rows]
        return Validation(ids, *_items_and_truths(rows), passages)

    def sample(self, train: Path, choose: Callable[[int], list[int]]) -> tuple[Any, list[Any]]:
        rows = list(_questions(read_json(train / "train.json")))
        return _items_and_truths([rows[index] for index in choose(len(rows))])

    def check(self, prediction: Any) -> str:
        if not isinstance(prediction, str) or len(prediction) > LONGEST_ANSWER:
            raise ValueError(f"is not an answer's text of at most {LONGEST_ANSWER:,} characters")
        return prediction

    def align(self, given: Any, validation: Validation, path: Path) -> list[Any]:
        """Hugging Face's `evaluate` has a row {"id": ..., "prediction_text": ...} for each."""
        if isinstance(given, list) and all(isinstance(row, dict) and "id" in row for row in given):
            rows, given = given, {str(row["id"]): row.get("prediction_text") for row in given}
            if len(given) < len(rows):
                raise UserError(f"{path} has several rows with one id.")
        return super().align(given, validation, path)

    def score(self, predictions: Sequence[Any], truths: Sequence[Any]) -> dict[str, float]:
        """Compute the official metrics. A prediction scores its best match among the answers."""
        exact, overlaps = 0, []
        for prediction, answers in zip(predictions, truths, strict=True):
            if prediction is not None:
                given, accepted = _words(prediction), [_words(answer) for answer in set(answers)]
                exact += given in accepted
                overlaps.append(max(_f1(given, words) for words in accepted))
        return {"f1": math.fsum(overlaps) / len(truths), "exact_match": exact / len(truths)}


def _words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def _f1(given: list[str], truth: list[str]) -> float:
    shared = (Counter(given) & Counter(truth)).total()
    return 2 * shared / (len(given) + len(truth)) if shared else 0.0


def _questions(dataset: Any) -> Iterator[tuple[str, Any]]:
    for article in dataset["data"]:
        for paragraph in article["paragraphs"]:
            for qa in paragraph["qas"]:
                yield paragraph["context"], qa


def _items_and_truths(rows: list[tuple[str, Any]]) -> tuple[list[Any], list[Any]]:
    items = [{"context": context, "question": qa["question"]} for context, qa in rows]
    return items, [[answer["text"] for answer in qa["answers"]] for _, qa in rows]


def _fingerprint(dataset: Any) -> str:
    rows = (
        digest(context, qa["question"], *sorted(answer["text"] for answer in qa["answers"]))
        for context, qa in _questions(dataset)
    )
    return digest(*sorted(rows))


def _has_rows(path: Path) -> bool:
    with suppress(OSError, EOFError, zlib.error), decompressed(path) as file:
        start = file.read(2**16)
        return b'"paragraphs"' not in start and all(f'"{c}"'.encode() in start for c in _COLUMNS)
    return False


def _read(paths: list[Path]) -> Any:
    """Read the official JSON, or nest a table with one row per question in its layout."""
    articles: dict[str, dict[str, list[Any]]] = {}
    for path in paths:
        rows = parquet.rows(path, _COLUMNS) if path.suffix == ".parquet" else read_json(path, True)
        if path.suffix != ".parquet" and not _has_rows(path):
            return _validate(rows, path)
        try:
            for row in rows.get("data", [rows]) if isinstance(rows, dict) else rows:
                pairs = zip(row["answers"]["answer_start"], row["answers"]["text"], strict=True)
                answers = [{"answer_start": int(start), "text": text} for start, text in pairs]
                qas = articles.setdefault(str(row["title"]), {}).setdefault(row["context"], [])
                qas.append({"answers": answers, "question": row["question"], "id": row["id"]})
        except (KeyError, TypeError, ValueError):
            raise UserError(
                f"{path} is not in SQuAD's layout: `answers` needs lists `text` and `answer_start`."
            ) from None
    data = [
        {"title": title, "paragraphs": [{"context": c, "qas": qas} for c, qas in passages.items()]}
        for title, passages in articles.items()
    ]
    return _validate({"data": data, "version": "1.1"}, paths[0])


def _validate(dataset: Any, path: Path) -> Any:
    try:
        rows = list(_questions(dataset))
        if not all(qa["answers"] for _, qa in rows):
            raise UserError(f"{path} has questions without an answer: it is SQuAD 2.0, not 1.1.")
        texts = (
            text
            for context, qa in rows
            for text in (context, qa["id"], qa["question"], *(a["text"] for a in qa["answers"]))
        )
        if not rows or not all(isinstance(text, str) for text in texts):
            raise TypeError("it has no questions, or a text that is not a string")
    except (KeyError, TypeError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is not in SQuAD's layout: {fault}.") from None
    if len({qa["id"] for _, qa in rows}) < len(rows):
        raise UserError(f"{path} gives one id to several questions.")
    return dataset


def _official_fields(value: Any) -> Any:
    """Drop fields that a copy has added, such as tokens: they would be work done off the clock."""
    if isinstance(value, dict):
        return {key: _official_fields(inner) for key, inner in value.items() if key in _FIELDS}
    return [_official_fields(inner) for inner in value] if isinstance(value, list) else value


def _write(train: Any, dev: Any, out: Path) -> str:
    (out / "train").mkdir()
    (out / "train" / "train.json").write_text(json.dumps(_official_fields(train)), encoding="ascii")
    (out / "validation.json").write_text(json.dumps(dev), encoding="ascii")
    return digest(_fingerprint(train), _fingerprint(dev))


def _made_up(draw: random.Random, title: str, passages: int) -> dict[str, Any]:
    """Generate passages of nonsense words. Each question asks for the word after a given one."""
    paragraphs = []
    for number in range(passages):
        words = draw.sample(_MADE_UP_WORDS, draw.randint(12, 30))
        context = " ".join(words) + "."
        qas = [
            {
                "id": f"{title}-{number}-{at}",
                "question": f"What follows {words[at - 1]}?",
                "answers": [{"text": words[at], "answer_start": context.index(words[at])}],
            }
            for at in draw.sample(range(1, len(words)), 4)
        ]
        paragraphs.append({"context": context, "qas": qas})
    return {"version": "1.1", "data": [{"title": title, "paragraphs": paragraphs}]}
