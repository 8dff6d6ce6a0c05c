"""requirements.txt in the forms that pip reads."""

import codecs

import pytest

from dawnbench.config import requirements
from dawnbench.system import UserError

TEXT = "# caf\xe9\nSix==1.17.0 \\\n    --hash=sha256:00  # why\n\n-i https://example.org/#a\ntimm\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),  # as PowerShell's `pip freeze >` saves it
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.replace("# caf", "# coding: latin-1, caf").encode("latin-1"),
    ],
)
def test_every_encoding_gives_the_same_lines(content):
    lines = requirements.read({"requirements.txt": content})
    assert [(line.number, line.text.split(), line.is_option) for line in lines] == [
        (2, ["Six==1.17.0", "--hash=sha256:00"], False),
        (5, ["-i", "https://example.org/#a"], True),
        (6, ["timm"], False),
    ]
    assert requirements.versions(lines) == {"six": "1.17.0", "timm": ""}


def test_an_included_file_is_found_beside_its_includer_and_read_once():
    files = {
        "requirements.txt": b"-r pins/a.txt\nlast==1",
        "pins/a.txt": b"--requirement=b.txt\n-r ../requirements.txt",
        "pins/b.txt": b"\nfirst==1",
    }
    assert requirements.read(files) == [
        ("pins/b.txt", 2, "first==1"),
        ("requirements.txt", 2, "last==1"),
    ]


def test_a_file_outside_the_entry_is_not_included():
    with pytest.raises(UserError, match=r"requirements.txt:2 includes \.\./x.txt, which is not in"):
        requirements.read({"requirements.txt": b"six\n-r ../x.txt"})


@pytest.mark.parametrize(
    ("python", "changed"), [("3.10.4", {}), ("3.11.2", {"numpy": "2.2.6"}), ("odd", None)]
)
def test_a_pin_for_another_python_does_not_hide_a_change(python, changed):
    pins = 'numpy==2.4.6; python_version >= "3.11"\nnumpy==2.2.6; python_version < "3.11"\n'
    found = requirements.changed(pins, {"python": python, "NumPy": "2.2.6"})
    assert found == (changed or {})
