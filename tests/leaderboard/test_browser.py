import pytest

from leaderboard.browser import chromium, is_installed
from leaderboard.samples import HOSTILE, add_run, add_set, self_reported

pytestmark = [
    pytest.mark.container,
    pytest.mark.skipif(not is_installed(), reason="needs chromium and chromedriver"),
]
NAMES = "td.name a"


@pytest.fixture(scope="module")
def running():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(running):
    yield running
    assert running.errors() == []


@pytest.fixture
def index(root, build):
    add_set(root, "set", [90, 100, 110], latency=3, system__gpus=[{"name": "Tesla V100"}])
    add_run(root, "single", 20, latency=None, entry__framework="tensorflow")
    add_run(root, "old", 9, latency=10, **self_reported(hardware="8 v100"))
    return build() / "index.html"


@pytest.mark.parametrize("width", [1280, 360])
def test_a_heading_sorts_by_number_both_ways_with_unknowns_last(browser, index, width):
    browser.open(index, width)
    assert browser.texts(NAMES) == ["set", "single", "old"]
    for key, order in [
        ("value", ["old", "single", "set"]),
        ("value", ["set", "single", "old"]),
        ("latency", ["set", "old", "single"]),
        ("latency", ["old", "set", "single"]),
        ("rank", ["set", "single", "old"]),
    ]:
        browser.click(f"[data-key={key}]")
        assert browser.texts(NAMES) == order


def test_filters_match_any_spelling_and_combine(browser, index):
    browser.open(index)
    browser.type("[name=hardware]", "V100")
    assert browser.texts(NAMES) == ["set", "old"]
    browser.type("[name=framework]", "tensorflow")
    assert browser.texts(NAMES) == []
    assert browser.texts("output") == ["No row matches the filters."]


def test_a_tile_shows_its_board_and_a_row_leads_to_its_runs(browser, index):
    browser.open(index)
    browser.click(".tile:nth-child(3)")
    assert browser.texts("td.value") == ["3 ms", "10 ms"]
    browser.click(f".board:not([hidden]) {NAMES}")
    browser.click(".runs a")
    assert browser.texts("pre") == ["make reproduce RESULT=results/set/set-0/result.json"]


def test_rows_beyond_the_first_are_found_and_shown_on_request(browser, root, build):
    for n in range(30):
        add_run(root, f"entry{n}", n + 1)
    browser.open(build() / "index.html")
    assert len(browser.texts(NAMES)) == 10
    browser.click("footer button")
    assert len(browser.texts(NAMES)) == 30
    browser.type("[name=name]", "entry29")
    assert browser.texts(NAMES) == ["entry29"]


def test_hostile_names_stay_text_after_sorting(browser, root, build):
    for n, name in enumerate(HOSTILE):
        add_run(root, name, n + 1, **self_reported(author=name, hardware=name))
    browser.open(build() / "index.html")
    browser.click("[data-key=value]")
    assert browser.texts(NAMES) == browser.texts("td.hardware") == HOSTILE
    assert browser.evaluate("[document.title, document.images.length]") == [
        "dawnbench leaderboard",
        0,
    ]


def test_no_page_is_wider_than_a_phone(browser, root, build):
    add_set(root, "wide" * 30, [1, 2, 3], entry__source_hash="f" * 64, task__official_data=False)
    for path in build().rglob("*.html"):
        browser.open(path, width=360)
        assert browser.evaluate("document.documentElement.scrollWidth") <= 360
