import pytest

from leaderboard.samples import HOSTILE, add_run, add_set, self_reported, unranked


def test_json_has_a_board_for_each_figure(root, cli):
    add_run(root, "mlp", seconds=10, latency=2)
    boards = cli("leaderboard", "results", "--json", "--site", "site").json
    assert [(b["task"], b["metric"], b["rows"][0]["value"]) for b in boards] == [
        ("digits", "train_seconds", 10),
        ("digits", "train_cost_usd", 0.01),
        ("digits", "latency_ms", 2),
        ("digits", "cost_usd_per_10k", 0.02),
    ]
    assert all(set(board) == {"task", "metric", "rows"} for board in boards)


def test_a_training_row_shows_its_latency_and_why_it_is_unranked(root, cli):
    add_set(root, "mlp", [10, 12.5, 20], latency=0.25)
    add_run(root, "easy", task__target=0.5, **unranked("it was watched"))
    title, _, _, first, second, note, *_ = cli("leaderboard", "results").out.splitlines()
    assert title == "digits: time to target (top1 >= 0.97)"
    assert (
        " ".join(first.split())
        == "1 mlp 12.5 s 0.25 ms ranked, 3 runs Intel Xeon, 16 cores (c7i.4xlarge) pytorch"
    )
    assert "unranked (1), other target: 0.5" in second
    assert note == " (1) it was watched"


def test_names_stay_text_in_the_terminal(root, cli):
    for name in HOSTILE:
        add_run(root, name, **self_reported(author=f"by {name}"))
    steering = "a\x1b[2J\x1b]0;title\x07\x9b\r\n\u202eb"
    add_run(root, steering, entry__framework=steering, task__name=steering, **unranked(steering))
    done = cli("leaderboard", "results")
    assert all(f"{name} (by {name})" in done.out for name in HOSTILE)
    assert not set(done.out) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize("content", ["{", "[]", '{"schema": 1}', '{"schema": 2}'])
def test_a_broken_file_is_named_and_the_rest_are_shown(root, cli, content):
    add_run(root, "good")
    add_run(root, "bad").write_text(content)
    done = cli("leaderboard", "results", "--json")
    assert done.status == 2 and "results/run1/result.json" in done.err
    assert [row["name"] for row in done.json[0]["rows"]] == ["good"]


def test_two_copies_of_a_run_that_disagree_are_both_named(root, cli):
    add_run(root, seconds=10)
    add_run(root, seconds=1)
    done = cli("leaderboard", "results", "--json")
    assert "run0/result.json" in done.err and "run1/result.json" in done.err
    assert [row["value"] for row in done.json[0]["rows"]] == [10]


def test_a_folder_that_does_not_exist_is_an_error(cli):
    done = cli("leaderboard", "nowhere")
    assert done.status == 2 and "nowhere does not exist" in done.err


def test_no_results_make_an_empty_list_and_a_hint(root, cli):
    done = cli("leaderboard", "results", "--json", "--site", "site")
    assert (done.status, done.json) == (0, []) and "dawnbench run" in done.err
    assert "no results yet" in (root.parent / "site" / "index.html").read_text("utf-8")


def test_dawnbenchs_submissions_give_its_published_records(shared_data, cli):
    assert cli("import", shared_data / "dawn-bench-entries", "--to", "old").status == 0
    done = cli("leaderboard", "old", "--json")
    assert done.status == 0, done.err
    best = {(b["task"], b["metric"]): b["rows"][0]["value"] for b in done.json}
    records = {
        "cifar10": (9.43, 0.0212, 0.1345),
        "imagenet": (157.6, 7.43, 0.0739),
        "squad": (1126, 0.567, 7.579),
    }
    for task, record in records.items():
        found = [best[task, m] for m in ("train_seconds", "train_cost_usd", "latency_ms")]
        assert found == pytest.approx(record, rel=2e-3)
