"""Serves DistilBERT on only those sentences of a passage that share the question's rarer words."""

import json
import string
from dataclasses import asdict
from pathlib import Path

import numpy as np
import sentences
import torch
from _common import engines
from distilbert import DistilBert, from_checkpoint
from reader import Reader
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers

from dawnbench.entry import Items, Predictor, Saved


def prepare(saved: Saved, training_items: Items, out: Path) -> None:
    config = saved.config
    if folder := saved.assets.get("model"):
        model = from_checkpoint(load_file(folder / "model.safetensors"))
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    else:
        model, tokenizer = made_up(config.tokens.window)
    tokenizer.no_truncation()  # a tokenizer.json may ask for both, but the reader cuts its own rows
    tokenizer.no_padding()
    tokenizer.save(str(out / "tokenizer.json"))
    example = tokenizer.encode(training_items.items[0]["question"]).ids[: config.tokens.window]
    engines.export(saved, model, [np.array([example], np.int64)], out / "model", free_axes=[1])

    # The model was trained on these questions, so its F1 on them would be too optimistic. The
    # threshold is fitted on recall instead: how often the answer's sentence is kept.
    share = (config.f1.target + config.f1.allowance) / config.f1.stock
    recall = 1 if config.whole_passage else min(share, 1)
    selector = sentences.fit(training_items.items, training_items.truths, recall)
    print(f"Keeping {recall:.1%} of answers takes a threshold of {selector.threshold:.3f}")
    (out / "selector.json").write_text(json.dumps(asdict(selector)))


def load(saved: Saved) -> Predictor:
    selector = sentences.Selector(**json.loads((saved.folder / "selector.json").read_text()))
    tokenizer = Tokenizer.from_file(str(saved.folder / "tokenizer.json"))
    model = engines.restore(saved, saved.folder / "model")
    reader = Reader(tokenizer, model, saved.config.tokens)
    if saved.config.engine.name == "cuda-graphs":  # record each length's graph before the clock
        for length in range(saved.config.tokens.window, 0, -1):
            model(np.zeros((1, length), np.int64))

    def answer(question: str, context: str) -> str:
        return reader.answer(question, selector.shorten(question, context))

    return lambda items: [answer(**item) for item in items]


def made_up(positions: int) -> tuple[DistilBert, Tokenizer]:
    """A tiny model, and a tokenizer of single letters, for smoke runs."""
    letters = string.ascii_letters
    pieces = ["[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = Tokenizer(models.WordPiece({piece: n for n, piece in enumerate(pieces)}))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    torch.manual_seed(0)
    return DistilBert(len(pieces), positions, width=128, layers=1), tokenizer
