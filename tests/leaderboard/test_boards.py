import shutil

import pytest

from dawnbench import tasks
from dawnbench.referee import rules
from dawnbench.results.schema import Result
from leaderboard.samples import CITED, add_run, add_set, result, save, self_reported, unranked


def test_sets_lead_then_single_runs_then_the_rest_each_in_order_of_value(root, board):
    add_set(root, "slow", [70, 80, 90])
    add_set(root, "fast", [40, 50, 60])
    add_run(root, "single", 30)
    add_run(root, "better-single", 20)
    add_run(root, "local", 2, **unranked("it ran outside a container"))
    add_run(root, "old", 1, **self_reported())
    add_run(root, "older", 3, **self_reported())
    assert board("name", "value", "standing", "rank") == [
        ("fast", 50, "ranked", 1),
        ("slow", 80, "ranked", 2),
        ("better-single", 20, "provisional", None),
        ("single", 30, "provisional", None),
        ("old", 1, "self-reported", None),
        ("local", 2, "unranked", None),
        ("older", 3, "self-reported", None),
    ]


@pytest.mark.parametrize(
    ("times", "figure"),
    [([1, 10, 20, 60, 500], 30), ([1, 10, 20, 60, None], 30), ([9, None, 5], 9)],
)
def test_a_set_is_one_row_with_the_trimmed_mean_of_its_runs(root, board, times, figure):
    add_set(root, "mlp", times)
    assert board("value", "standing") == [(figure, "ranked")]


def test_one_unranked_run_unranks_its_set(root, board):
    add_set(root, "mlp", [1, 2, 3], last=unranked("it was watched"))
    assert board("value", "standing", "unranked_because") == [(2, "unranked", ["it was watched"])]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"rules": 1, "audit": None}, "it was made before the audit"),
        ({"audit__control": None}, "its audit is incomplete"),
    ],
)
def test_only_an_audited_set_is_ranked(root, board, change, reason):
    add_set(root, "mlp", [1, 2, 3], **change)
    assert board("value", "standing", "unranked_because") == [(2, "unranked", [reason])]


def test_a_note_that_a_sets_runs_word_differently_is_shown_once(root, board):
    few, many = (
        {"conditions__shared": f"2 cores with {n}"} for n in ("1 other run", "3 other runs")
    )
    add_set(root, "mlp", [1, 2, 3], last=many, **few)
    assert board("standing", "notes") == [("ranked", ["it shared 2 cores with 3 other runs"])]


def test_the_lucky_run_of_a_void_set_is_not_provisional(root, board):
    add_set(root, "mlp", [1, None, None])
    ((standing, (reason,)),) = board("standing", "unranked_because")
    assert standing == "unranked" and "void" in reason


@pytest.mark.parametrize("gone", ["mlp-3", "set-mlp"])
def test_deleting_part_of_a_set_unranks_the_rest(root, board, gone):
    add_set(root, "mlp", [1, 2, 3, 4])
    shutil.rmtree(root / "mlp" / gone)
    assert set(board("standing")) == {("unranked",)}


@pytest.mark.parametrize(
    "change",
    [{"entry__seed": 7}, {"entry__config": {}}, {"entry__source_hash": "x"}, {"task__target": 0.5}],
)
def test_a_run_swapped_into_a_set_breaks_it_up(root, board, change):
    add_set(root, "mlp", [1, 2, 3], last=change)
    assert board("value", "standing") == [(1, "unranked"), (2, "unranked"), (3, "unranked")]


def test_a_set_of_two_is_two_provisional_runs(root, board):
    add_set(root, "mlp", [1, 2])
    assert board("value", "standing") == [(1, "provisional"), (2, "provisional")]


def test_naming_a_set_brings_its_runs_and_no_others(root, board):
    path = add_set(root, "mlp", [1, 2, 3])
    add_run(root / "mlp", "mlp", 9)
    assert board("value", folders=[path]) == board("value", folders=[path.parent]) == [(2,)]


@pytest.mark.parametrize(
    "change", [{"conditions__smoke": True}, {"status": "failed"}, {"status": "interrupted"}]
)
def test_smoke_runs_and_runs_that_did_not_end_well_are_on_no_board(root, board, change):
    add_run(root, **change)
    assert board("name") == []


def test_latency_below_the_target_is_on_no_board(root, board):
    add_run(root, inference__meets_target=False)
    assert board("name", metric="latency_ms") == []
    assert board("latency_ms") == [(None,)]


@pytest.mark.parametrize("metric", ["train_cost_usd", "cost_usd_per_10k"])
@pytest.mark.parametrize(
    "change",
    [{"system__price": CITED | {"usd_per_hour": 0.01}}, {"system__cpu": "AMD EPYC"}],
)
def test_a_cost_ranks_only_at_the_tables_price_for_that_machine(root, board, metric, change):
    add_set(root, "cheap", [1, 2, 3], **change)
    assert "the submitter's own" in board("unranked_because", metric=metric)[0][0][0]
    add_run(root, "cited", 50, latency=50)
    assert board("name", "standing", metric=metric) == [
        ("cited", "provisional"),
        ("cheap", "unranked"),
    ]
    assert board("name", "standing")[0] == ("cheap", "ranked")


def test_unranked_runs_cannot_outvote_the_target_of_a_ranked_one(root, board):
    add_run(root, "honest", 5)
    for name in "abc":
        add_run(root, name, 1, task__target=0.5, **unranked("for no reason"))
    assert board("name", "standing")[0] == ("honest", "provisional")


def test_an_easier_target_is_marked_even_where_most_runs_have_it(root, board):
    easy = Result.model_validate(result(task__target=0.5))
    reasons = rules.unranked_because(easy, tasks.find("digits"), trains=True)
    for name in ("a", "b"):
        add_run(root, name, 1, task__target=0.5, **unranked(*reasons))
    assert board("caveats") == [(["other target: 0.5"],)] * 2
    add_run(root, "honest", 9)
    assert board("name", "standing", "caveats")[0] == ("honest", "provisional", [])


@pytest.mark.parametrize(
    ("change", "caveat"),
    [
        ({"task__target": 0.5}, "other target: 0.5"),
        ({"task__official_data": False}, "unofficial data"),
    ],
)
def test_a_run_that_is_not_comparable_is_marked_whatever_it_claims(root, board, change, caveat):
    add_run(root, "odd", 1, **change)
    add_run(root, "honest", 9)
    assert board("standing", "caveats") == [("provisional", []), ("unranked", [caveat])]


def test_by_default_submitted_and_own_results_are_read_and_a_copy_counts_once(root, board):
    add_set(root, "mlp", [1, 2, 3])
    submitted = root.parent / "entries" / "mlp" / "results"
    shutil.copytree(root / "mlp", submitted)
    save(submitted / "other", result("submitted", 5))
    (submitted.parent / "config.yaml").touch()
    save(root.parent / "entries" / ".hidden" / "results" / "run", result("unchecked", 1))
    add_run(root, "own", 6)
    assert board("name") == [("mlp",), ("submitted",), ("own",)]
    assert board("results")[0][0][0] == "entries/mlp/results/mlp-0/result.json"


def test_a_copy_taken_during_a_run_gives_way_to_the_finished_one(root, board):
    add_run(root, status="interrupted")
    add_run(root)
    assert board("value") == [(10,)]


def test_a_set_that_only_serves_ranks_by_latency(root, board):
    add_set(root, "served", [1, 1, 1], latency=4, training=None)
    assert board("name") == []
    assert board("value", "standing", metric="latency_ms") == [(4, "ranked")]
