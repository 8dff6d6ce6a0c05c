"""Refusing numbers that would be misread: YAML takes `010` for 8 and `0,001` for text."""

import re

from dawnbench.system.errors import UserError

_FIXES = {
    r"\d[\d.]*(, ?\d[\d.]*)+([eE][-+]?\d+)?|\d{1,3}( \d{3})+": "Write 0.001, 50000 or a list [1,2]",
    r"0\d+(\.\d*)?": "Write 10 for 010, 0.001 for 0,001 and 50000 for 50,000",
    r"\d+(:\d+)+(\.\d*)?": "Write one number, such as 90 seconds for 1:30",
}


def check(word: str, where: str, quoted: str) -> None:
    """Check one unquoted word. `quoted` shows the user how to write it if it is meant as text."""
    for pattern, fix in _FIXES.items():
        if re.fullmatch(pattern, word.lstrip("+-")):
            raise UserError(f"{where}: {word} is not a plain number. {fix}. For text: {quoted}")
