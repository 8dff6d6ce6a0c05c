"""What holds of the scorers for any predictions."""

import string
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dawnbench import tasks
from dawnbench.system import UserError
from dawnbench.tasks import Validation

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
SQUAD, CIFAR, IMAGENET = map(tasks.find, ("squad", "cifar10", "imagenet"))
WORDS = st.lists(st.sampled_from(["red", "green", "café", "1984", "theatre"]), min_size=1)
CLASS = st.integers(0, 9)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@seeded
@given(WORDS, WORDS)
def test_f1_is_the_harmonic_mean_of_precision_and_recall(answer, truth):
    shared = sum(min(answer.count(word), truth.count(word)) for word in set(answer))
    f1 = shared and 2 / (len(answer) / shared + len(truth) / shared)
    scores = SQUAD.score([" ".join(answer)], [[" ".join(truth)]])
    assert scores == {"f1": pytest.approx(f1), "exact_match": answer == truth}


@seeded
@given(WORDS, st.text(string.punctuation), st.sampled_from(["a", "An", "THE"]))
def test_case_punctuation_articles_and_spaces_do_not_count(words, marks, article):
    answer = f" {article}\t" + f"{marks}\n ".join(words).upper()
    assert SQUAD.score([answer], [[" ".join(words)]]) == {"f1": 1, "exact_match": 1}


@seeded
@given(st.text(), st.lists(st.text(), min_size=1, max_size=3))
def test_an_answer_scores_its_best_match(answer, truths):
    each = [SQUAD.quality([answer], [[truth]]) for truth in truths]
    assert 0 <= SQUAD.quality([answer], [truths]) == max(each) <= 1


@seeded
@given(st.lists(st.tuples(CLASS, st.sampled_from([0, 1, 4, 5, None])), min_size=1))
def test_accuracy_is_the_share_of_truths_among_the_first_guesses(items):
    """Each item is its truth, and the place at which it is guessed."""
    truths, places = zip(*items, strict=True)
    guesses = [None if at is None else [(t + i - at) % 10 for i in range(5)] for t, at in items]
    top1, top5 = (sum(map(places.count, range(k))) / len(items) for k in (1, 5))
    assert IMAGENET.score(guesses, truths) == {"top1": top1, "top5": top5}
    assert CIFAR.score([five and five[0] for five in guesses], truths) == {"top1": top1}


@pytest.mark.parametrize(("task", "truth"), [(SQUAD, ["red"]), (CIFAR, 0), (IMAGENET, 0)])
@seeded
@given(content=JSON | st.fixed_dictionaries({"a": JSON}))
def test_any_json_is_scored_or_refused_by_its_files_name(task, truth, content):
    validation = Validation(["a", "b"], [], [truth, truth])
    try:
        aligned = task.align(content, validation, Path("answers.json"))
    except UserError as error:
        assert "answers.json" in str(error)
    else:
        assert 0 <= task.quality(aligned, validation.truths) <= 1
