import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from dawnbench.system import UserError
from leaderboard.samples import HOSTILE, add_run, add_set, result, save, self_reported, unranked


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.texts)
        self.links = [a[key] for _, a in self.tags for key in ("href", "src") if key in a]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def only_page(site):
    (path,) = (site / "runs").iterdir()
    return Page(path)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_every_page_is_linked_and_every_link_stays_in_the_site(root, build):
    add_set(root, "mlp", [1, 2, 3], system__price=None)
    add_run(root, "../../outside", system__price=None)
    add_run(root, "missed", None, system__price=None)
    site = build()
    linked = {
        (path.parent / link.partition("#")[0]).resolve()
        for path in site.rglob("*.html")
        for link in Page(path).links
        if not link.startswith(("#", "data:"))
    }
    assert linked == {site / name for name in contents(site) if name.name[0] != "."}
    assert len(list((site / "runs").iterdir())) == 6


def test_a_page_has_the_config_the_system_and_the_command(root, build):
    add_run(root, system__gpus=[{"name": "H100"}, {"name": "H100"}, {"name": "T4", "used": False}])
    page = only_page(build())
    assert {"sgd.lr", "0.1", "2 x H100 (c7i.4xlarge)"} <= set(page.texts)
    assert "make reproduce RESULT=results/run0/result.json" in page.texts


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_command_hands_make_the_path_as_it_is(root, build, tmp_path):
    folder = "it's  $(words a b) `true`; $HOME"
    save(root / folder, result())
    (command,) = (text for text in only_page(build()).texts if text.startswith("make "))
    (tmp_path / "Makefile").write_text("reproduce:\n\t@:$(info $(RESULT))\n")
    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
    assert f"results/{folder}/result.json" in done.stdout.splitlines()


@pytest.mark.parametrize("working_folder", ["results", ".", "home"])
def test_no_file_gives_away_the_home_folder(root, build, tmp_path, monkeypatch, working_folder):
    home = tmp_path / "home" / "user-name"
    add_run(home / "kept")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path / working_folder)
    text = b"".join(contents(build(home)).values()).decode()
    assert "user-name" not in text and tmp_path.name not in text
    assert "RESULT=kept/run0/result.json" in text


def test_a_self_reported_result_links_its_code_and_has_no_command_or_email(root, build):
    add_run(root, **self_reported(code_url="https://example.org/code?a=1&b=2"))
    page = only_page(build())
    assert "https://example.org/code?a=1&b=2" in page.links
    assert "make reproduce" not in page.text and "lab@example.org" not in page.text


@pytest.mark.parametrize(
    "address",
    ["javascript:alert(1)", "JaVaScRiPt:alert(1)//https://a.b", "data:text/html,x", "//a.b"],
)
def test_only_a_web_address_is_a_link(root, build, address):
    price = {"system__price": {"usd_per_hour": 1, "source": address}}
    add_run(root, **self_reported(code_url=address) | price)
    page = only_page(build())
    assert page.texts.count(address) == 2 and address not in page.links


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_stays_text_wherever_it_is_shown(root, build, name):
    changes = {"entry__framework": name, "entry__config": {name: name}, "error": name}
    changes |= {"task__name": name, "task__metric": name}
    add_run(root, name, **changes, **self_reported(author=name, hardware=name))
    add_run(root, name, run_id="other", **changes, **unranked(name))
    for path in build().rglob("*.html"):
        page = Page(path)
        assert name in page.texts
        assert all(tag != "img" and (tag != "script" or "src" in a) for tag, a in page.tags)


def test_a_run_that_is_not_comparable_is_in_no_chart_of_the_index(root, build):
    add_run(root, "honest", 10)
    add_run(root, "easy", 1, task__target=0.5)
    index = (build() / "index.html").read_text("utf-8")
    charts = index[index.index("<figure") : index.rindex("</figure>")]
    assert "honest" in charts and "easy" not in charts
    assert "<strong>10 s</strong>" in index and "other target: 0.5" in index


@pytest.mark.parametrize("seconds", [0, 1e-300, 1e18])
def test_extreme_figures_are_drawn_inside_the_charts(root, build, seconds):
    add_run(root, "extreme", seconds)
    add_run(root, "usual", 10)
    circles = [a for tag, a in Page(build() / "index.html").tags if tag == "circle"]
    assert len(circles) == 4
    assert all(0 < float(a["cx"]) < 540 and 0 < float(a["cy"]) < 270 for a in circles)


def test_rebuilding_removes_stale_pages_and_keeps_the_users_files(root, build):
    gone = add_run(root, "gone")
    add_run(root, "kept")
    site = build()
    for name in ("CNAME", "runs/notes.html"):
        (site / name).write_text("mine")
    gone.unlink()
    build()
    assert sorted(p.name[:4] for p in (site / "runs").iterdir()) == ["kept", "note"]
    assert (site / "CNAME").read_text() == (site / "runs/notes.html").read_text() == "mine"


@pytest.mark.parametrize("name", ["index.html", "site.css", "runs", ".dawnbench-site"])
def test_a_file_of_the_users_in_the_way_stops_the_build_before_any_change(build, tmp_path, name):
    save(tmp_path / "site", "mine", name)
    before = contents(tmp_path / "site")
    with pytest.raises(UserError, match=f"{name}.*another folder"):
        build()
    assert contents(tmp_path / "site") == before


def test_neither_a_link_nor_an_edited_manifest_leads_to_the_users_files(build, tmp_path):
    site, mine = build(), save(tmp_path, "mine", "mine.html")
    (site / "index.html").unlink()
    (site / "index.html").symlink_to(mine)
    with (site / ".dawnbench-site").open("a") as manifest:
        manifest.write(f"../mine.html\nruns/../../mine.html\n{mine}\n")
    build()
    assert mine.read_text() == '"mine"'
