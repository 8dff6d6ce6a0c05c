"""From runs to figures, and from figures to the page and the CSV."""

import csv
import io
import json
import re

import pytest

from dawnbench.results import schema
from dawnbench.run.launchers.base import Attempt
from dawnbench.studies import analysis, measures, page, record, tables
from leaderboard import browser, samples

HOSTILE = "=<img src=x onerror=alert(1)>|{{7*7}}"


def point(name, seconds, tuned="", parts=(), best=0.9):
    runs = [
        record.RunRecord(
            status="missed" if taken is None else "reached",
            figures={"seconds_to_target": taken, "best_quality": best},
            curve=[
                schema.CurvePoint(epoch=n, seconds=n * (taken or 9), quality=best) for n in (1, 2)
            ],
        )
        for taken in seconds
    ]
    facts = {"entry": "mine", "overrides": [], "metric": "top1", "target": 0.9}
    figures = analysis.spreads(runs)
    return record.PointRecord(
        name=name, tuned=tuned, parts=parts, runs=runs, figures=figures, **facts
    )


@pytest.fixture
def study():
    points = [
        point("plain", [10, 12, 20]),
        point("a", [None], "lr=1"),
        point("a", [6], "lr=2"),
        point("a", [8], "lr=3"),
        point("b", [4, 3, None]),
        point("both", [3], parts=["a", "b"]),
        point(HOSTILE, [None], "lr=1", best=0.2),
        point(HOSTILE, [None], "lr=2", best=0.8),
    ]
    analysis.compare(points)
    return record.StudyRecord(name="x", title=HOSTILE, smoke=False, thresholds=[], points=points)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([3, 1, 2], (2, 1, 3, 0)),
        ([1, 3, None], (3, 1, 3, 1)),
        ([1, None], (None, 1, 1, 1)),
        ([None], (None, None, None, 1)),
    ],
)
def test_a_miss_counts_as_the_slowest_and_is_never_dropped(values, expected):
    assert tuple(analysis.spread(values).model_dump().values()) == expected


def test_each_name_is_compared_at_its_best_tuned_values(study):
    chosen = [(p.name, p.tuned, p.speed_up, p.product_of_parts) for p in study.points if p.chosen]
    assert chosen == [
        ("plain", "", 1, None),
        ("a", "lr=2", 2, None),
        ("b", "", 3, None),
        ("both", "", 4, 6),
        (HOSTILE, "lr=2", None, None),
    ]


def test_where_nothing_trains_the_lowest_latency_is_chosen():
    points = [point("stock", []), point("fast", [], "bits=32"), point("fast", [], "bits=8")]
    for each, latency, quality in zip(points, (8, 4, 2), (0.95, 0.95, 0.94), strict=True):
        figures = {"latency_ms": latency, "best_quality": quality}
        each.figures = analysis.spreads([record.RunRecord(status="reached", figures=figures)])
    analysis.compare(points)
    assert [(p.chosen, p.speed_up) for p in points] == [(True, 1), (False, None), (True, 4)]


def test_the_csv_has_the_spread_and_no_formula(study):
    rows = list(csv.DictReader(io.StringIO(tables.csv(study).lstrip("\ufeff"))))
    spread = [rows[4][f"seconds_to_target_{part}"] for part in ("median", "least", "misses")]
    assert spread == ["4.0", "3.0", "1"]
    assert (rows[-1]["name"], rows[-1]["missed"]) == (f"'{HOSTILE}", "1")


def test_the_table_shows_misses_and_keeps_its_columns(study):
    lines = tables.markdown(study).replace(r"\|", "").partition("\n\n")[0].splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert cells[6] == ["b", "2 reached, 1 missed", "4 (3 to miss)", "0.9000", "3.00x", ""]
    assert {len(row) for row in cells} == {6}


def test_names_stay_text_in_the_page(study):
    html = page.render(study)
    assert "<img" not in html and "&lt;img src=x" in html and "{{7*7}}" in html


@pytest.fixture
def unreliable():
    """The seeds of `lucky` that got there are the closest together."""
    points = [
        point("steady", [8, 9, 10]),
        point("lucky", [5, 5, None]),
        point("mostly missed", [4, None, None]),
        point("never", [None] * 3),
        point("broken", [5], parts=["steady", "lucky"]),
    ]
    points[-1].runs += [
        record.RunRecord(status="failed", error="NaN"),
        record.RunRecord(status="unfinished"),
    ]
    analysis.compare(points)
    return record.StudyRecord(name="x", title="x", smoke=False, thresholds=[], points=points)


def test_every_figure_of_bars_names_the_seeds_that_did_not_get_there(unreliable):
    figures = re.findall(r'<dl class="bars">(.*?)</dl>', page.render(unreliable), re.DOTALL)
    assert len(figures) == 2  # the speed-ups and the times
    for figure in figures:
        assert re.findall(r"<dt>([^<]*)<small[^>]*>([^<]*)", figure) == [
            ("lucky", "1 of 3 missed"),
            ("mostly missed", "2 of 3 missed"),
            ("never", "3 of 3 missed"),
            ("broken", "1 of 3 failed, 1 of 3 unfinished"),
        ]


def test_a_latency_that_does_not_count_is_a_miss_though_its_run_reached():
    served = point("served", [1, 1, 1])
    served.figures = {"latency_ms": analysis.spread([2, 2, None])}
    assert tables.shortfall(served, "latency_ms") == "1 of 3 missed"


@pytest.mark.container
@pytest.mark.skipif(not browser.is_installed(), reason="needs chromium and chromium-driver")
def test_a_miss_is_drawn_beyond_every_time_that_was_measured(unreliable, tmp_path):
    (path := tmp_path / "index.html").write_text(page.render(unreliable), encoding="utf-8")
    spans = """[...document.querySelectorAll('figure:nth-child(2) .track')].map(track =>
        [...track.children].flatMap(part => [part.offsetLeft, part.offsetLeft + part.offsetWidth])
            .map(x => Math.round(12.5 * x / track.offsetWidth * 2) / 2))"""
    with browser.chromium() as chromium:
        chromium.open(path)
        seconds = chromium.evaluate(spans)  # each bar's ends and its line's; the edge is at 12.5
    assert seconds == [[0, 9, 8, 10], [0, 5, 5, 12.5], [0, 12.5, 4, 12.5], [0, 12.5], [0, 5]]


@pytest.mark.container
@pytest.mark.skipif(not browser.is_installed(), reason="needs chromium and chromium-driver")
def test_the_page_stands_alone_and_draws_bars_to_scale(study, tmp_path):
    (path := tmp_path / "index.html").write_text(page.render(study), encoding="utf-8")
    with browser.chromium() as chromium:
        for width in (1280, 390):
            chromium.open(path, width)
            assert chromium.evaluate("document.documentElement.scrollWidth") <= width
        assert chromium.errors() == []
        assert chromium.texts("h1") == [HOSTILE]
        assert chromium.texts("figure:nth-child(2) .amount") == ["12", "6", "4", "3", "miss"]
        bars = "[...document.querySelectorAll('figure:first-child .bar')].map(b => b.offsetWidth)"
        widths = chromium.evaluate(bars)
    assert [6 * width / max(widths) for width in widths] == pytest.approx(
        [1, 2, 3, 4, 6, 0], abs=0.1
    )


@pytest.mark.parametrize("rules", [1, 2])
def test_a_run_that_shared_the_machine_is_counted_under_either_version_of_the_rules(
    tmp_path, rules
):
    shared = "2 cores with 1 other run"
    result = samples.result(rules=rules, conditions__shared=shared if rules > 1 else None)
    (tmp_path / "result.json").write_text(json.dumps(result))
    if rules == 1:
        (tmp_path / "shared.txt").write_text(f"{shared}\n")
    assert measures.of(Attempt(tmp_path, None, 0), []).shared == shared


def test_among_points_that_all_miss_the_one_with_the_lowest_loss_is_chosen():
    points = [point("a", [None], f"lr={loss}", best=loss) for loss in (7, 4, 9)]
    for each in points:
        each.direction, each.unit = "lower", "nats"
    analysis.compare(points)
    assert [each.chosen for each in points] == [False, True, False]


def measured(folder, qualities, thresholds=(), **changes):
    """A run with one checkpoint and 100 samples in each epoch and second."""
    curve = [{"epoch": n, "seconds": n, "quality": q} for n, q in enumerate(qualities, 1)]
    samples.save(folder, samples.result(training__curve=curve, **changes))
    (folder / "logs").mkdir()
    lines = (json.dumps({"seconds": p["seconds"], "samples": 100 * p["epoch"]}) for p in curve)
    (folder / "logs/log.jsonl").write_text("\n".join(lines))
    return measures.of(Attempt(folder), thresholds)


def test_a_falling_loss_passes_each_threshold_from_above(tmp_path):
    loss = {"task__direction": "lower", "task__unit": "nats", "task__target": 3, "audit": None}
    figures = measured(tmp_path, [9, 5, 2, 2.5], [6, 1], **loss).figures
    assert (figures["seconds_to_6"], figures["seconds_to_1"]) == (2, None)
    assert (figures["epochs_to_target"], figures["best_quality"]) == (3, 2)


def test_epochs_samples_and_the_ring_follow_the_checkpoint_that_counts(tmp_path):
    run = measured(tmp_path, [0.971, 0.96, 0.96, 0.98, 0.98])  # the first is a lucky one
    assert (run.figures["epochs_to_target"], run.figures["samples_to_target"]) == (4, 400)
    audited = point("audited", []).model_copy(update={"runs": [run], "chosen": True})
    study = record.StudyRecord(name="x", title="x", smoke=False, thresholds=[], points=[audited])
    line, x, y = re.search(
        r'points="(.*?)"/><circle cx="(.*?)" cy="(.*?)"', page.render(study)
    ).groups()
    assert line.split()[-2] == f"{float(x):g},{float(y):g}"


def test_a_study_json_without_a_direction_still_opens(study):
    old = study.model_dump(mode="json", exclude={"points": {"__all__": {"direction", "unit"}}})
    assert "direction" not in old["points"][0]
    assert str(record.StudyRecord.model_validate(old).points[0].goal) == "top1 >= 0.9"
