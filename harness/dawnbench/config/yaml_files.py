"""Reading YAML as people save it, and refusing YAML that expands without bound."""

import json
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
import yaml

from dawnbench.config import numbers
from dawnbench.system.errors import UserError

MAX_BYTES = 256 * 2**10
MAX_NODES = 10_000
MAX_DEPTH = 32
MAX_SECONDS, MAX_MEMORY_MIB = 5.0, 256
_QUOTED_OR_TAB = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*')|\t""")
# YAML takes a no-break space for a letter: of a key that it indents, or of the value beside it.
_NO_BREAK = re.compile(r"""(?m)^[^#"'\n]*\xa0""")

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader as _Quick
else:
    from yaml import CSafeLoader as _Quick


class _Typed(_Quick):
    """As Hydra reads it: `1e-3` is a number."""


_Typed.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def read_yaml(path: Path, verbatim: bool = False) -> dict[str, Any]:
    """Verbatim, every value stays text, so that a name may be `64` or `off`."""
    with path.open("rb") as stream:
        return parse(clean(stream.read(MAX_BYTES + 1), path), path, verbatim)


def clean(content: bytes, path: Path) -> str:
    """Check a file against the limits, and return its text in a form that Hydra can read too."""
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 10} KiB for a YAML file.")
    try:
        text = re.sub("\r\n?", "\n", content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path} is not UTF-8, at line {line}. Save it as that.") from None
    if found := _NO_BREAK.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(
            f"{path} has a no-break space (U+00A0) in line {line}, as text from a web page may. "
            "Type a plain one, or quote the text that holds it."
        )
    with _as_user_error(path):
        try:
            _check_depth(text, path)
        except yaml.YAMLError:
            _check_depth(text := _without_tabs(text, path), path)
        check_size(root := yaml.compose(text, _Quick), path)
        _check_keys(root)
    return text


def parse(cleaned: str, path: Path, verbatim: bool = False) -> dict[str, Any]:
    """Load the text that `clean` returned."""
    for token in () if verbatim else yaml.scan(cleaned, _Quick):
        if isinstance(token, yaml.ScalarToken) and token.plain:
            where = f"{path}, line {token.start_mark.line + 1}"
            numbers.check(token.value, where, quoted=f"'{token.value}'")
    with _as_user_error(path):
        tree = yaml.load(cleaned, yaml.BaseLoader if verbatim else _Typed)
    if not isinstance(tree, dict | None):
        raise UserError(f"{path} must hold lines of `key: value`.")
    return tree or {}


def nodes(tree: Any) -> Iterator[tuple[Any, int]]:
    """Each key and value with its depth, as often as aliases repeat it."""
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, yaml.MappingNode):
            node = [part for pair in node.value for part in pair]
        elif isinstance(node, yaml.Node):
            node = node.value
        yield node, depth
        if isinstance(node, dict | list):
            inner = [*node, *node.values()] if isinstance(node, dict) else node
            pending += ((part, depth + 1) for part in inner)


def check_size(tree: Any, name: Path | str) -> None:
    characters = 0
    for count, (node, depth) in enumerate(nodes(tree)):
        characters += len(node) if isinstance(node, str) else 0
        if count > MAX_NODES:
            raise UserError(f"{name} expands to over {MAX_NODES:,} keys and values.")
        if characters > MAX_BYTES:
            raise UserError(f"{name} expands to over {MAX_BYTES >> 10} KiB of text.")
        if depth > MAX_DEPTH:
            raise _too_deep(name)


class _Spent(BaseException):
    """Not an Exception, which OmegaConf would catch."""


@contextmanager
def bounded(name: str) -> Iterator[None]:
    """Limit Hydra's work: what interpolations and defaults lists come to is not known before."""
    process = psutil.Process()
    last_second = time.thread_time() + MAX_SECONDS
    last_byte = process.memory_info().rss + MAX_MEMORY_MIB * 2**20

    def look(*_: object) -> None:
        if time.thread_time() > last_second or process.memory_info().rss > last_byte:
            signal.setitimer(signal.ITIMER_PROF, 1)  # time to unwind undisturbed
            raise _Spent

    if gets_signals := threading.current_thread() is threading.main_thread():
        before = signal.signal(signal.SIGPROF, look)
        signal.setitimer(signal.ITIMER_PROF, 0.05, 0.05)
    try:
        yield
    except RecursionError:
        raise _too_deep(name) from None
    except _Spent:
        raise UserError(
            f"{name} takes over {MAX_SECONDS:g} s or {MAX_MEMORY_MIB} MiB to expand. "
            "Look for interpolations or `defaults` that multiply one another."
        ) from None
    finally:
        if gets_signals:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, before or signal.SIG_IGN)


def _too_deep(name: Path | str) -> UserError:
    return UserError(f"{name} is nested over {MAX_DEPTH} levels deep.")


def _check_depth(text: str, path: Path) -> None:
    """On the events, since building nodes recurses. libyaml takes tabs that Hydra does not."""
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader if "\t" in text else _Quick):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _too_deep(path)


def _check_keys(node: yaml.Node | None) -> None:
    """Of two equal keys, PyYAML would keep the last without a word."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(f"'{name}' comes twice", key.start_mark)
            seen.add(name)
            _check_keys(value)


def _without_tabs(text: str, path: Path) -> str:
    tabbed, spaced = (re.search(rf"(?m)^{blank}[ \t]*[^\s#]", text) for blank in ("\t", " "))
    if tabbed and spaced:
        line = text.count("\n", 0, tabbed.start()) + 1
        raise UserError(f"{path} indents line {line} with a tab and others with spaces. Use one.")
    return _QUOTED_OR_TAB.sub(lambda match: match[1] or "  ", text)


@contextmanager
def _as_user_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, ValueError) as error:
        fault = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UserError(f"{path} is not valid YAML: {fault}") from None
