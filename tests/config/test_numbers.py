"""Numbers as people type them, in YAML files and in overrides."""

import re

import pytest

from dawnbench.config import entries
from dawnbench.config.composition import entry_config
from dawnbench.config.overrides import route
from dawnbench.config.yaml_files import read_yaml
from dawnbench.system import UserError

MISREAD = [
    ("0,001", "0.001"),
    ("-0,05", "0.001"),
    ("50,000", "50000"),
    ("1,000.5", "50000"),
    ("010", "10 for 010"),
    ("09", "10 for 010"),
    ("[1,010]", "10 for 010"),
    ("[50,000]", "50000"),
    ("1:30", "90 seconds"),
    ("1:30:00", "90 seconds"),
    ("50 000", "50000"),
]
READ = [
    ("0", 0),
    ("0.001", 0.001),
    ("1e-05", 0.00001),
    ("50_000", 50000),
    ("[1,2]", [1, 2]),
    ("[0,100]", [0, 100]),
    ("'010'", "010"),
    ('"0,001"', "0,001"),
    ("['1:30', 'a, 010']", ["1:30", "a, 010"]),
    ("2.13.0", "2.13.0"),
    ("python:3", "python:3"),
]


@pytest.fixture
def value_of(make_entry):
    def compose(*overrides, written="1"):
        entry = entries.find(str(make_entry(config=f"task: digits\nx: {written}\n")))
        return entry_config(entry, route(overrides, entry), smoke=False)["x"]

    return compose


@pytest.mark.parametrize(("written", "fix"), [*MISREAD, ("1,5e-3", "0.001"), ("{a: 0,01}", "0.0")])
def test_a_misread_number_in_a_config_is_refused_with_its_line_and_fix(value_of, written, fix):
    with pytest.raises(UserError, match=rf"config\.yaml, line 2: .*{re.escape(fix)}"):
        value_of(written=written)


@pytest.mark.parametrize("key", ["entry.x", "time_limit"])
@pytest.mark.parametrize(("typed", "fix"), MISREAD)
def test_a_misread_number_in_an_override_is_refused_with_its_fix(value_of, key, typed, fix):
    with pytest.raises(UserError, match=f"{re.escape(f'{key}={typed}')}: .*{re.escape(fix)}"):
        value_of(f"{key}={typed}")


@pytest.mark.parametrize(("text", "value"), READ)
def test_plain_numbers_lists_and_quoted_text_keep_their_meaning(value_of, text, value):
    assert value_of(written=text) == value
    assert value_of(f"entry.x={text}") == value


def test_a_decimal_comma_that_looks_like_a_sweep_gets_both_fixes(value_of):
    with pytest.raises(UserError, match=r"'entry\.y' has several values\. Add -m .* 0\.5"):
        value_of("+entry.y=0,5")


def test_a_sweep_takes_commas_but_not_a_decimal_comma(cli):
    swept = cli("run", "-m", "digits-mlp", "--plan", "entry.batch_size=64,256")
    assert "batch_size=64 " in swept.err and "batch_size=256 " in swept.err
    refused = cli("run", "-m", "digits-mlp", "--plan", "entry.learning_rate=0,001")
    assert refused.status == 2
    assert "0.001 for 0,001" in refused.err


def test_a_name_in_a_study_may_look_like_a_number(tmp_path):
    (path := tmp_path / "study.yaml").write_text("points: {010: runs=1}\ntitle: 1:30\n")
    assert read_yaml(path, verbatim=True) == {"points": {"010": "runs=1"}, "title": "1:30"}
