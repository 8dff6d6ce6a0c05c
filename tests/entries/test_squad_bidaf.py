"""The squad-bidaf entry. PyTorch is imported inside the tests, so collection does without it."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest
from _common.squad import Corpus
from _common.text import Glove, tokenise

from dawnbench.entry import Config, Saved

pytestmark = pytest.mark.frameworks

NAME = "squad-bidaf"
Importer = Callable[..., ModuleType]
Composer = Callable[..., Config]


def test_the_bidirectional_layer_equals_pytorchs_on_packed_sequences(
    import_entry: Importer,
) -> None:
    import torch
    from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

    config = Config({"hidden": 5, "dropout": 0.0, "locked_dropout": True})
    ours = import_entry(NAME, "bidaf").BiLSTM(3, config)
    theirs = torch.nn.LSTM(3, 5, batch_first=True, bidirectional=True)
    back = {f"{name}_reverse": weight for name, weight in ours.back.state_dict().items()}
    theirs.load_state_dict(ours.ahead.state_dict() | back)
    x, lengths = torch.randn(3, 7, 3), torch.tensor([7, 4, 1])
    real = torch.arange(7) < lengths[:, None]
    expected, _ = pad_packed_sequence(theirs(pack_padded_sequence(x, lengths, True))[0], True)
    torch.testing.assert_close(ours(x, real)[real], expected[real])


def test_attention_equals_the_papers_equations(import_entry: Importer) -> None:
    import torch

    layer = import_entry(NAME, "bidaf").AttentionFlow(4, exact_match=False)
    h, u = torch.randn(6, 4), torch.randn(3, 4)
    w = torch.cat([layer.of_passage.weight[0], layer.of_question.weight[0], layer.of_product])
    s = torch.stack([torch.stack([w @ torch.cat([t, j, t * j]) for j in u]) for t in h])
    u_tilde, h_tilde = s.softmax(1) @ u, s.amax(1).softmax(0) @ h
    got = layer(h[None], u[None], torch.ones(1, 6).bool(), torch.ones(1, 3).bool(), None)
    torch.testing.assert_close(got[0], torch.cat([h, u_tilde, h * u_tilde, h * h_tilde], 1))


def test_the_loss_adds_up_the_chances_of_all_occurrences(import_entry: Importer) -> None:
    import torch

    chances = torch.tensor([[[0.5, 0.1], [0.3, 0.2], [0.2, 0.7]]])
    answers = torch.tensor([[[0, 1], [2, 2], [-1, -1]]])
    loss = import_entry(NAME, "bidaf").span_loss(chances.log(), answers)
    assert loss.item() == pytest.approx(-math.log(0.5 * 0.2 + 0.2 * 0.7))


@pytest.mark.parametrize("recipe", ["fast", "seed"])
def test_a_questions_scores_do_not_depend_on_its_batch(
    import_entry: Importer, config_of: Composer, recipe: str
) -> None:
    import torch

    entry = import_entry(NAME)
    model = entry.BiDAF(config_of(NAME, f"recipe={recipe}").model, 2).eval()
    glove = Glove({"ada": 1}, np.array([[0, 0], [1, -1]], dtype=np.float32))

    def scores_of_last(*pairs: tuple[str, str]) -> Any:
        corpus = Corpus()
        for context, question in pairs:
            corpus.add_question(corpus.add_passage(tokenise(context)), question)
        lexicon = entry.look_up(corpus.vocabulary, glove, 16, "cpu")
        return model(lexicon, entry.send(corpus.batch(np.arange(len(pairs))), "cpu"))[-1, :6]

    longer = ("Far more words than that. " * 9, "And what of this much longer question, then?")
    for pair in [("Ada wrote the first program.", "Who wrote?"), ("Ada wrote it for him.", "")]:
        torch.testing.assert_close(scores_of_last(longer, pair), scores_of_last(pair))


@pytest.mark.parametrize("recipe", ["fast", "seed"])
def test_it_learns_to_pick_animals_that_only_glove_has_told_it_about(
    import_entry: Importer,
    config_of: Composer,
    train: Callable[..., Saved],
    tmp_path: Path,
    recipe: str,
) -> None:
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefgh"), 8)) for _ in range(600)]
    animals, others = words[:100], words[100:]
    lines = [f"{word} 3 -3\n" for word in animals] + [f"{word} -3 3\n" for word in others]
    (tmp_path / "glove.txt").write_text("".join(lines))

    def passage(animal: str) -> str:
        return "  ".join(
            random.permutation([animal, *random.choice(others, random.integers(2, 9))])
        )

    paragraphs = []
    for animal in animals[:80] * 4:
        context = passage(animal)
        answers = [{"text": animal, "answer_start": context.index(animal)}]
        paragraphs.append({"context": context, "qas": [{"question": "Who?", "answers": answers}]})
    (tmp_path / "train.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))

    entry = import_entry(NAME)
    config = config_of(NAME, f"recipe={recipe}", "epochs=3", "batch_size=16")
    predict = entry.load(train(entry, config, tmp_path, glove=tmp_path / "glove.txt"))

    unseen = [animal.title() for animal in animals[80:]]
    items = [{"context": passage(animal), "question": "Who?"} for animal in unseen]
    assert predict(items) == [predict([item])[0] for item in items] == unseen
    odd = [{"context": "", "question": ""}, {"context": " \ud800 ", "question": "Who?"}]
    assert predict(odd) == ["", "\ud800"]
