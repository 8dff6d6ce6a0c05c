"""The scripts that docs/porting.md ports."""

import difflib
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
PORTS = {"lightning": "pytorch", "keras": "tensorflow"}


@pytest.mark.parametrize("name", [*PORTS, "torchvision"])
def test_a_port_adds_under_20_lines_and_the_page_shows_them(name):
    before, after = (
        (DOCS / "porting" / name / file).read_text().splitlines()
        for file in ("script.py", "entry.py")
    )
    added = [line for line in difflib.unified_diff(before, after, n=0) if line[0] == "+"][1:]
    assert 0 < len(added) < 20
    assert set(added) <= set((DOCS / "porting.md").read_text().splitlines())


@pytest.mark.container
@pytest.mark.parametrize(("name", "framework"), PORTS.items())
def test_a_ported_script_learns_and_passes_check(cli, tmp_path, name, framework):
    cli("new", "./mine", "--task", "digits", "--framework", framework)
    shutil.copytree(DOCS / "porting" / name, tmp_path / "mine", dirs_exist_ok=True)
    result = cli("run", "./mine", "target=0.9", "smoke_first=false", "--json").json
    assert result["status"] == "reached", result["error"]
    assert result["inference"]["meets_target"]
    assert cli("check", "./mine").status == 0


@pytest.mark.container
def test_the_torchvision_port_passes_check_with_timm_beside_it(cli, tmp_path):
    cli("new", "./mine", "--task", "cifar10", "--framework", "pytorch")
    shutil.copytree(DOCS / "porting" / "torchvision", tmp_path / "mine", dirs_exist_ok=True)
    assert cli("check", "./mine").status == 0
    (tmp_path / "mine" / "requirements.txt").write_text("timm\n")
    with (tmp_path / "mine" / "entry.py").open("a") as entry:
        entry.write("import timm, torchvision\n")
        entry.write("torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)\n")
    result = cli("run", "./mine", "smoke=true", "entry.epochs=2", "--json").json
    assert [point["epoch"] for point in result["training"]["curve"]] == [1, 2], result["error"]
    assert result["entry"]["packages"]["torch"].partition("+")[0] == "2.13.0"
