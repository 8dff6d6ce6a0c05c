"""GloVe's text files, in which each line is a word followed by its vector."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import IO

from dawnbench.system import UserError
from dawnbench.system.files import failed_download

NAME = re.compile(r"glove\..*\.(\d+)d\.txt")


def copy(source: IO[bytes], target: Path, origin: Path) -> None:
    """Check and normalise the lines. A byte-order mark would corrupt the first word, `the`."""
    width, words, expected = int(NAME.findall(target.name)[0]), 0, 0
    with target.open("wb") as file:
        for number, line in enumerate(source, 1):
            if not (line := line.removeprefix(BOM_UTF8).rstrip()):
                continue
            if number == 1 and re.fullmatch(rb"\d+ %d" % width, line):  # word2vec's header
                expected = int(line.split()[0])
                continue
            if line.count(b" ") != width:
                raise UserError(
                    f"{origin} {failed_download(origin) or 'is cut off or not GloVe in UTF-8'}: "
                    f"line {number:,} is not a word and {width} numbers. Download it again."
                )
            file.write(line + b"\n")
            words += 1
    if words < expected:
        raise UserError(f"{origin} is cut off after {words:,} of its {expected:,} words.")
    if not words:
        raise UserError(f"{origin} is empty. Download it again.")
