"""What the runtimes make of machines and engines that the tests cannot have."""

import sys
from unittest.mock import Mock

import pytest

from dawnbench.runtimes import engine, pip
from dawnbench.runtimes.local import Local
from dawnbench.system import UserError


def test_a_python_without_ensurepip_is_named_with_its_fix(monkeypatch, empty_home):
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    entry = Mock(layer=None, base_pins=lambda _: "", files={"requirements.txt": b"absent==1"})
    with pytest.raises(UserError, match=r"apt-get install python3\.\d+-venv"):
        Local(None).build(entry, "plain")


def test_labels_are_switched_off_only_under_selinux():
    seccomp = "name=seccomp,profile=builtin"
    assert engine.unlabelled({"SecurityOptions": [seccomp, "name=selinux"]}) == ["label=disable"]
    assert engine.unlabelled({"SecurityOptions": [seccomp]}) == []


@pytest.mark.parametrize("event", [{"error": "no room"}, {"errorDetail": {"message": "no room"}}])
def test_a_failed_build_is_noticed_in_the_old_form_and_the_new(event):
    with pytest.raises(pip.Failed, match="no room"):
        list(engine.lines(iter([event])))
