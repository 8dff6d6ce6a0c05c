"""Reading YAML as people save it, and refusing YAML that expands without bound."""

import json
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import psutil
import yaml

from dawnbench.system import UserError

MAX_BYTES = 256 * 2**10
MAX_NODES = 10_000
MAX_DEPTH = 32
MAX_SECONDS, MAX_MEMORY_MIB = 5.0, 256
_TOO_DEEP = f"is nested over {MAX_DEPTH} levels deep."
_QUOTED_OR_TAB = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*')|\t""")
# YAML treats a no-break space as a letter, so it would become part of a key or a value.
_NO_BREAK = re.compile(r"""(?m)^[^#"'\n]*\xa0""")
_MISREAD = {
    r"\d[\d.]*(, ?\d[\d.]*)+([eE][-+]?\d+)?|\d{1,3}( \d{3})+": "Write 0.001, 50000 or a list [1,2]",
    r"0\d+(\.\d*)?": "Write 10 for 010, 0.001 for 0,001 and 50000 for 50,000",
    r"\d+(:\d+)+(\.\d*)?": "Write one number, such as 90 seconds for 1:30",
}


class _Typed(yaml.CSafeLoader):
    """Reads `1e-3` as a number, as Hydra does. PyYAML alone would read it as text."""


_Typed.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def read_yaml(path: Path, verbatim: bool = False) -> dict[str, Any]:
    """Read a file of `key: value` lines. With `verbatim`, even `64` and `off` stay text."""
    with path.open("rb") as stream:
        return load(stream.read(MAX_BYTES + 1), path, verbatim)[0]


def load(content: bytes, path: Path, verbatim: bool = False) -> tuple[dict[str, Any], str]:
    """Check and parse a file. Return its values, and its text in a form that Hydra can read."""
    text = _decoded(content, path)
    try:
        try:
            _check_depth(text, path)
        except yaml.YAMLError:
            _check_depth(text := _without_tabs(text, path), path)
        check_size(root := yaml.compose(text, _Typed), path)
        _check_slips(root, path, verbatim)
        tree = yaml.load(text, yaml.BaseLoader if verbatim else _Typed)
    except (yaml.YAMLError, ValueError) as error:
        fault = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UserError(f"{path} is not valid YAML: {fault}") from None
    if not isinstance(tree, dict | None):
        raise UserError(f"{path} must hold lines of `key: value`.")
    return tree or {}, text


def _decoded(content: bytes, path: Path) -> str:
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 10} KiB for a YAML file.")
    try:
        text = re.sub("\r\n?", "\n", content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path} is not UTF-8, at line {line}. Save it as UTF-8.") from None
    if found := _NO_BREAK.search(text):
        line = text.count("\n", 0, found.start()) + 1
        fix = "Type a plain space, or quote the text."
        raise UserError(f"{path} has a no-break space (U+00A0) in line {line}. {fix}")
    return text


def nodes(tree: Any) -> Iterator[tuple[Any, int]]:
    """Yield each key and value with its depth, once for every alias that repeats it."""
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        inner = node.value if isinstance(node, yaml.Node) else node
        if isinstance(node, dict | yaml.MappingNode):
            inner = list(chain.from_iterable(inner.items() if isinstance(inner, dict) else inner))
        if isinstance(inner, list):
            pending += ((part, depth + 1) for part in reversed(inner))


def check_size(tree: Any, name: Path | str) -> None:
    characters = 0
    for count, (node, depth) in enumerate(nodes(tree)):
        value = node.value if isinstance(node, yaml.Node) else node
        characters += len(value) if isinstance(value, str) else 0
        if count > MAX_NODES:
            raise UserError(f"{name} expands to over {MAX_NODES:,} keys and values.")
        if characters > MAX_BYTES:
            raise UserError(f"{name} expands to over {MAX_BYTES >> 10} KiB of text.")
        if depth > MAX_DEPTH:
            raise UserError(f"{name} {_TOO_DEEP}")


class _OverBudget(BaseException):
    """Time or memory ran out. OmegaConf would catch an ordinary Exception."""


@contextmanager
def bounded(name: str) -> Iterator[None]:
    """Limit Hydra's time and memory (a small file can expand hugely). Main thread only."""
    process = psutil.Process()
    deadline = time.thread_time() + MAX_SECONDS
    memory_limit = process.memory_info().rss + MAX_MEMORY_MIB * 2**20

    def check(*_: object) -> None:
        if time.thread_time() > deadline or process.memory_info().rss > memory_limit:
            signal.setitimer(signal.ITIMER_PROF, 1)  # a second to unwind before the next check
            raise _OverBudget

    before = signal.signal(signal.SIGPROF, check)
    signal.setitimer(signal.ITIMER_PROF, 0.05, 0.05)
    try:
        yield
    except RecursionError:
        raise UserError(f"{name} {_TOO_DEEP}") from None
    except _OverBudget:
        raise UserError(
            f"{name} takes over {MAX_SECONDS:g} s or {MAX_MEMORY_MIB} MiB to expand. "
            "Look for interpolations or `defaults` that multiply one another."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before or signal.SIG_IGN)


def _check_depth(text: str, path: Path) -> None:
    """Count levels before anything recurses. Tabs go to the Python parser, which Hydra uses."""
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader if "\t" in text else _Typed):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise UserError(f"{path} {_TOO_DEEP}")


def _check_slips(root: yaml.Node | None, path: Path, verbatim: bool) -> None:
    """Refuse what YAML would silently misread: a repeated key, or a number such as `010`."""
    for node, _ in nodes(root):
        if isinstance(node, yaml.MappingNode):
            seen: dict[str, yaml.Node] = {}
            for key, _ in node.value:
                if seen.setdefault(str(key.value), key) is not key:
                    raise yaml.MarkedYAMLError(f"'{key.value}' comes twice", key.start_mark)
        elif isinstance(node, yaml.ScalarNode) and not (node.style or verbatim):
            check_number(node.value, f"{path}, line {node.start_mark.line + 1}", repr(node.value))


def check_number(word: str, where: str, quoted: str) -> None:
    """Refuse a word such as `010`, which YAML takes for 8. `quoted` is how to write it as text."""
    for pattern, fix in _MISREAD.items():
        if re.fullmatch(pattern, word.lstrip("+-")):
            raise UserError(f"{where}: {word} is not a plain number. {fix}. For text: {quoted}")


def _without_tabs(text: str, path: Path) -> str:
    tabbed, spaced = (re.search(rf"(?m)^{blank}[ \t]*[^\s#]", text) for blank in ("\t", " "))
    if tabbed and spaced:
        line = text.count("\n", 0, tabbed.start()) + 1
        raise UserError(f"{path} indents line {line} with a tab and others with spaces. Use one.")
    return _QUOTED_OR_TAB.sub(lambda match: match[1] or "  ", text)
