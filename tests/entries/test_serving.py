"""The entries that serve pretrained models, with tiny made-up weights."""

import re

import numpy as np
import pytest

from dawnbench import tasks
from dawnbench.entry import Config, Items, Saved

pytestmark = pytest.mark.frameworks
SQUAD, IMAGENET = "squad-distilbert-serve", "imagenet-resnet50-serve"
PASSAGE = "Dr. Bell was born in Leith. J. R. Watt invented the pump in 1776. It rained all year."


@pytest.fixture
def serve(import_entry, config_of, tmp_path_factory):
    def serve(name, items, *overrides, **assets):
        entry, config = import_entry(name), config_of(name, *overrides)
        saved = Saved(tmp_path_factory.mktemp("prepared"), config, "cpu", assets)
        entry.prepare(saved, items, saved.folder)
        return entry.load(saved)

    return serve


@pytest.fixture
def sentences(import_entry):
    return import_entry(SQUAD, "sentences")


@pytest.fixture
def transformers():
    import transformers

    return transformers


def questions(easy, hard):
    """A hard question shares two words with the wrong sentence, and one with the right one."""
    passage = "Red foxes dig. Grey owls fly. Blue whales swim."
    asked = ["What do grey owls do?"] * easy + ["Unlike red foxes, owls do what?"] * hard
    return Items([{"context": passage, "question": q} for q in asked], [["fly"]] * len(asked))


def test_sentences_do_not_end_at_titles_or_initials(sentences):
    assert sentences.split(PASSAGE) == [
        "Dr. Bell was born in Leith. ",
        "J. R. Watt invented the pump in 1776. ",
        "It rained all year.",
    ]


@pytest.mark.parametrize(
    ("question", "kept"),
    [("Who was the inventor?", "J. R. Watt invented the pump in 1776. "), ("Why?", PASSAGE)],
)
def test_rare_words_choose_the_sentence_and_without_any_all_are_read(sentences, question, kept):
    selector = sentences.Selector({"was": 1}, unseen=5, threshold=0.5)
    assert selector.shorten(question, PASSAGE) == kept


@pytest.mark.parametrize(
    ("easy", "hard", "recall", "threshold"),
    [
        (950, 50, 0.9, 1),
        (850, 150, 0.9, 0.5),
        (910, 90, 0.9, 0.5),  # enough are easy, but not by two standard errors
        (10, 0, 0.9, 0),  # too few to tell
        (1000, 0, 1, 0),
    ],
)
def test_the_threshold_is_the_strictest_that_surely_keeps_the_recall(
    sentences, easy, hard, recall, threshold
):
    training = questions(easy, hard)
    selector = sentences.fit(training.items, training.truths, recall)
    assert selector.threshold == pytest.approx(threshold)


@pytest.fixture
def read(import_entry):
    """A reader whose model marks every "b" as a start, and every "c" as an end."""
    _, tokenizer = import_entry(SQUAD).made_up(16)
    marks = [tokenizer.token_to_id("b"), tokenizer.token_to_id("c")]

    def model(row):
        assert row.shape[1] <= 16
        return (row[:, :, None] == marks).astype(np.float32)

    tokens = Config({"window": 16, "overlap": 3, "question": 4, "answer": 4})
    return import_entry(SQUAD, "reader").Reader(tokenizer, model, tokens).answer


def test_an_answer_is_found_anywhere_in_a_passage_longer_than_the_window(read):
    for before in range(41):
        passage = "a " * before + "b é  a c" + " a" * (40 - before)
        assert read("b c " * 20, passage) == "b é  a c"


def test_an_empty_passage_has_an_empty_answer(read):
    assert read("a", " ") == ""


def test_an_answer_keeps_its_place_among_emoji(read):
    assert read("😀?", "👩‍🔬 😀 a b 🌧️ c 😀") == "b 🌧️ c"


def test_odd_items_get_answers_that_the_task_accepts(serve):
    predictor = serve(SQUAD, questions(100, 0), "engine=onnx-int8")
    items = [
        {"context": context, "question": question}
        for context in ("", " \n", "😀", "\0", "z" * 20_000, "Owls fly. " * 300)
        for question in ("", "😀", "Do owls fly? " * 1000)
    ]
    for item, answer in zip(items, predictor(items), strict=True):
        assert tasks.find("squad").check(answer) in item["context"]


def test_a_tokenizer_that_truncates_still_reads_the_whole_passage(serve, import_entry, tmp_path):
    from safetensors.torch import save_file

    model, tokenizer = import_entry(SQUAD).made_up(384)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    item = {"context": "Owls. " + "Zzz zz zzzz. " * 100, "question": "Owls?"}

    def answer():
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        return serve(SQUAD, questions(1, 0), "recipe=stock", "engine=torch", model=tmp_path)([item])

    whole = answer()
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=4)
    assert answer() == whole


@pytest.mark.parametrize("engine", ["torch", "onnx", "onnx-int8", "openvino"])
def test_answers_come_from_the_likely_sentence(serve, engine):
    predictor = serve(SQUAD, questions(100, 0), f"engine={engine}")
    passage = "Zzz zz zzzz. " * 50 + "Owls fly. " + "Zzz zz zzzz. " * 50
    answers = predictor([{"context": passage, "question": q} for q in ("Owls?", "Can they fly?")])
    assert [bool(answer) and answer in "Owls fly." for answer in answers] == [True, True]


def test_the_stock_recipe_reads_the_whole_passage(serve):
    predictor = serve(SQUAD, questions(100, 0), "recipe=stock", "engine=torch")
    passage = "Owls. " + "Zzz zz zzzz. " * 100
    assert re.search("[Zz]", predictor([{"context": passage, "question": "Owls?"}])[0])


def test_distilbert_is_the_published_one_and_its_attention_is_fused(
    import_entry, config_of, transformers, tmp_path
):
    import onnx
    import torch
    from _common import engines

    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "dim": 128, "hidden_dim": 512, "n_heads": 2, "n_layers": 2}
    config = transformers.DistilBertConfig(**sizes, initializer_range=0.2)
    theirs = transformers.DistilBertForQuestionAnswering(config).eval()
    ours = import_entry(SQUAD, "distilbert").from_checkpoint(theirs.state_dict())
    saved, row = Saved(tmp_path, config_of(SQUAD, "engine=onnx"), "cpu", {}), np.arange(30)[None]
    engines.export(saved, ours, [row[:, :9]], tmp_path, free_axes=[1])

    with torch.no_grad():
        expected = torch.stack(theirs(torch.tensor(row)).to_tuple(), dim=-1)
    np.testing.assert_allclose(engines.restore(saved, tmp_path)(row), expected, atol=1e-3)
    nodes = onnx.load(tmp_path / "model.onnx").graph.node
    assert [node.op_type for node in nodes].count("Attention") == 2


@pytest.fixture
def photos():
    return Items(np.random.default_rng(0).integers(256, size=(4, 64, 64, 3), dtype="u1"), [0] * 4)


def test_the_resnet_gives_the_published_ones_best_five(serve, transformers, photos, tmp_path):
    import torch

    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_sizes": [16, 32, 48, 64], "depths": [2, 1, 3, 1]}
    theirs = transformers.ResNetForImageClassification(
        transformers.ResNetConfig(**sizes, num_labels=1000)
    )
    pixels = (photos.items / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = torch.tensor(pixels).float().permute(0, 3, 1, 2)
    theirs(pixels)  # moves the batch norms' statistics
    theirs.eval().save_pretrained(tmp_path)

    predictor = serve(IMAGENET, photos, "recipe=stock", "engine=onnx", model=tmp_path)
    assert predictor(photos.items).tolist() == theirs(pixels).logits.topk(5).indices.tolist()


def test_the_int8_resnet_keeps_the_best_class_among_its_five(serve, photos):
    exact = serve(IMAGENET, photos, "engine=torch")(photos.items)
    rounded = serve(IMAGENET, photos)(photos.items)
    assert (rounded == exact[:, :1]).any(axis=1).all()
