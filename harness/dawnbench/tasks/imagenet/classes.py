"""Class indices. Folders are sorted by name, or by value if all are numbers (2 before 10)."""

from collections.abc import Iterable
from pathlib import Path

from dawnbench.system import UserError, console


def canonical(name: str) -> str:
    """Strip a number's leading zeros, so that 007 and 7 name the same class."""
    return str(int(name)) if name.isdecimal() else name


def order(names: Iterable[str]) -> list[str]:
    seen: dict[str, str] = {}
    for name in sorted(names):
        if (other := seen.setdefault(canonical(name), name)) != name:
            raise UserError(f"The folders {other} and {name} name one class. Merge them.")
    numbered = all(map(str.isdecimal, seen))
    return sorted(seen.values(), key=int if numbered else str)


def pad(split: Path) -> None:
    """Rename 2 to 02 if there is also a 10, because entries sort the class folders as text."""
    names = order(path.name for path in split.iterdir())
    if not all(map(str.isdecimal, names)):
        return
    if names != sorted(names):
        width = len(canonical(names[-1]))
        for name in names:
            (split / name).rename(split / canonical(name).zfill(width))
    if moved := next(((i, name) for i, name in enumerate(names) if i != int(name)), None):
        console.say(
            "The class folders are not numbered from 0 without gaps, so a class's index is its "
            f"place among them: the folder {moved[1]} is class {moved[0]}.",
            "yellow",
        )
