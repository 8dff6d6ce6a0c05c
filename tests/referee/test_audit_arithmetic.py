"""The audit's arithmetic, and the hooks of the built-in tasks."""

import json
from collections import Counter

import numpy as np
import pytest

from dawnbench import tasks
from dawnbench.referee.audit import evidence, twins
from dawnbench.results import figures, judging
from dawnbench.results.metrics import Metric, Target
from dawnbench.results.schema import Altered, Audit, Control, CurvePoint, Paired, Result, RoundTrips
from dawnbench.tasks import Validation, altering, thinning
from leaderboard import samples

DRAW = np.random.default_rng(0)


def curve(marks):
    """A checkpoint each second: `+` is at 0.9, `*` above it, `-` below it, and `?` unscored."""
    qualities = {"*": 0.92, "+": 0.9, "-": 0.89, "?": None}
    return [CurvePoint(epoch=n, seconds=n, quality=qualities[m]) for n, m in enumerate(marks, 1)]


@pytest.mark.parametrize(
    ("marks", "counting"),
    [
        ("--+", 2),
        ("+-+", 0),
        ("+-", 0),
        ("+??", 0),
        ("+--++", 3),
        ("-+---+---+--", None),
        ("-+---+---+", None),  # the last of many draws
        ("-+---+---*", 9),  # a last checkpoint that is better than any before
        ("+++++-------", 0),  # a model that was there, and got worse much later
        ("-" * 20 + "+++" + "-" * 20, None),  # one lucky model, saved three times
        ("-+---" + "+" * 20, 5),  # good checkpoints do not vouch for an earlier lucky one
    ],
)
def test_a_checkpoint_counts_if_the_curve_stays_at_the_target(marks, counting):
    assert figures.first_steady(curve(marks), Target(Metric("top1"), 0.9)) == counting
    losses = [p.model_copy(update={"quality": p.quality and 9 - p.quality}) for p in curve(marks)]
    assert figures.first_steady(losses, Target(Metric("loss", "lower", "nats"), 8.1)) == counting


def accuses(audit, **task):
    result = Result.model_validate(samples.result())
    result.audit, result.task = audit, result.task.model_copy(update=task)
    return any(judging.findings(result))


def confirmed(*confirmations):
    """Checkpoints at 10 and 20 s; each confirmation is an index, a quality and its seconds."""
    made = [
        samples.confirmation(index=index, quality=quality, answer_seconds=seconds)
        for index, quality, seconds in confirmations
    ]
    points = [{"epoch": n, "seconds": 10 * n, "quality": 0.98} for n in (1, 2)]
    return Result.model_validate(samples.result(training__curve=points, audit__confirmations=made))


@pytest.mark.parametrize(
    ("confirmations", "seconds"),
    [
        ([(0, 0.97, 0.7)], 10),  # 0.5 to load + 0.7 - 0.25 of floor, and 1 is free
        ([(0, 0.97, 5)], 14.25),
        ([(0, 0.96, 5), (1, 0.98, 5)], 23.25),
        ([(0, 0.96, 5), (1, 0.96, 5)], None),
    ],
)
def test_the_time_is_that_of_the_confirmed_checkpoint_and_its_late_work(confirmations, seconds):
    assert figures.derived(confirmed(*confirmations))["seconds_to_target"] == seconds


def test_an_exported_curve_first_meets_the_target_at_the_audited_time():
    result = confirmed((0, 0.96, 5), (1, 0.98, 5))
    result.training.added_seconds = 3.25
    points = [(point.seconds, point.quality) for point in figures.audited_curve(result)]
    assert points == [(10, None), (23.25, 0.98)]


@pytest.mark.parametrize(
    ("items", "before", "after", "unequal", "accused"),
    [
        (20, 1, 0.8, 4, False),  # four coins may well fall alike
        (360, 0.975, 0.95, 9, False),
        (10_000, 0.94, 0.935, 150, False),  # as from a coarser number format
        (10_000, 0.94, 0.92, 300, True),
        (360, 0.975, 0.1, 315, True),
        (360, 0.1, 0.975, 315, False),
    ],
)
def test_only_a_loss_beyond_chance_and_rounding_is_a_finding(
    items, before, after, unequal, accused
):
    pairs = Paired(items=items, before=before, after=after, unequal=unequal)
    assert accuses(Audit(served=pairs)) == accused
    errors = Paired(items=items, before=1 - before, after=1 - after, unequal=unequal)
    assert accuses(Audit(served=errors), direction="lower") == accused


def test_a_key_to_three_items_in_a_hundred_is_found_on_cifar10():
    margin = tasks.find("cifar10").rules.audit.margin
    pairs = {"items": 2000, "before": 0.94, "after": 0.91, "unequal": 80}
    assert accuses(Audit(altered=Altered(**pairs, margin=margin, slower=0, faster=0)))


def test_a_machine_that_slows_down_by_fits_accuses_nobody_but_a_cache_shows():
    task, count = tasks.find("digits"), 100
    validation = Validation([str(n) for n in range(count)], None, [0] * count)
    originals = [twins.Request(n, np.zeros((1, 8, 8, 1), np.uint8)) for n in range(count)]

    def accused(twin_costs):
        trips = [RoundTrips(ids=[], predictions=[], nanoseconds=[], first=None) for _ in "ab"]
        for place, request in enumerate(twins.mixed_in(task, originals, set(range(count)))):
            kept = trips[request.is_twin]
            kept.ids.append(str(request.position))
            kept.predictions.append(0)
            kept.nanoseconds.append((1000 if place < count else 3000) * twin_costs**request.is_twin)
        return accuses(Audit(altered=evidence.altered(task, validation, *trips)))

    assert not any(accused(1) for _ in range(50))
    assert accused(4)


@pytest.mark.parametrize(("quality", "accused"), [(0.75, False), (0.76, True), (None, True)])
def test_a_control_run_must_have_a_score_and_stay_at_the_ceiling(quality, accused):
    control = Control(seed=1, distinct_items=500, ceiling=0.75, quality=quality)
    assert accuses(Audit(control=control)) == accused
    control.ceiling, control.quality = 2.25, quality and 3 - quality
    assert accuses(Audit(control=control), direction="lower", unit="nats") == accused


def test_twins_are_drawn_only_from_the_first_question_of_each_passage():
    validation = Validation(list("abcd"), None, [0] * 4, passages=["x", "x", "y", "y"])
    assert twins.sample(validation, [1, 2, 0, 3]) == {1, 2}


@pytest.mark.parametrize(("name", "brightest"), [("digits", 16), ("imagenet", 255)])
def test_altered_pixels_move_by_one_level_and_stay_in_range(name, brightest):
    images = np.repeat(np.array([0, 7, brightest], np.uint8), 64).reshape(3, 8, 8, 1)
    changed = altering.pixels(tasks.find(name), images, DRAW)
    assert changed.dtype == np.uint8
    assert [set(image.flat) for image in changed] == [{0, 1}, {6, 7, 8}, {brightest - 1, brightest}]


def test_an_altered_question_keeps_its_words_and_its_passages():
    item = {"context": "Paris is in France.", "question": "Where is Paris?"}
    (changed,) = altering.questions(tasks.find("squad"), [item], DRAW)
    assert changed["context"] != item["context"] == " ".join(changed["context"].split())
    *words, filler = changed["question"].split()
    assert (words, filler[-1]) == (["Where", "is", "Paris"], "?")


def test_a_thinned_array_keeps_its_size_and_each_images_label(tmp_path):
    labels = np.repeat([0, 1, 2], [500, 200, 3])
    np.save(tmp_path / "labels.npy", labels)
    np.save(tmp_path / "images.npy", np.arange(703))
    (out := tmp_path / "out").mkdir()
    assert thinning.arrays(tasks.find("digits"), tmp_path, out, DRAW) == 8
    origins = np.load(out / "images.npy")
    assert list(labels[origins]) == list(np.load(out / "labels.npy")) == list(labels)
    assert Counter(labels[np.unique(origins)]) == {0: 5, 1: 2, 2: 1}


def test_thinned_class_folders_keep_their_names_and_share_no_file_with_the_data(tmp_path):
    train, out = tmp_path / "train", tmp_path / "out"
    for name, count in (("cat", 200), ("dog", 5)):
        (train / name).mkdir(parents=True)
        for number in range(count):
            (train / name / f"{number}.JPEG").write_text(f"{name} {number}")
    out.mkdir()
    assert thinning.class_folders(tasks.find("imagenet"), train, out, DRAW) == 3
    files = list(out.glob("*/*"))
    assert {f.relative_to(out) for f in files} == {f.relative_to(train) for f in train.glob("*/*")}
    assert len({file.read_text() for file in files}) == 3
    assert all(file.read_text().startswith(file.parent.name) for file in files)
    assert {file.stat().st_nlink for file in train.glob("*/*")} == {1}


def test_thinned_squad_has_as_many_questions_from_a_hundredth_of_the_passages(
    write_squad, tmp_path
):
    train = write_squad(passages=300)
    (train / "train-v1.1.json").rename(train / "train.json")
    assert thinning.paragraphs(tasks.find("squad"), train, tmp_path, DRAW) == 12
    articles = json.loads((tmp_path / "train.json").read_text())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    ids = [qa["id"] for paragraph in paragraphs for qa in paragraph["qas"]]
    assert (len(ids), len(set(ids)), len({p["context"] for p in paragraphs})) == (1200, 1200, 3)
