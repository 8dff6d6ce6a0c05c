"""The files that an import or an export wrote, skipped or could not convert."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from dawnbench.system import UserError, explain


class Skip(Exception):
    """A file is left out on purpose, which is no error. The message gives the reason."""


@dataclass
class Report:
    written: list[str] = field(default_factory=list)  # including files that were up to date
    skipped: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def handling(self, path: Path) -> Iterator[None]:
        """Note why one file could not be converted, and go on to the next."""
        try:
            yield
        except Skip as reason:
            self.skipped.append(f"{path}: {reason}.")
        except UserError as error:
            self.problems.append(str(error))
        except ValidationError as error:
            self.problems.append(f"{path} cannot be converted: {explain(error)}.")
        except (PydanticSerializationError, UnicodeError) as error:
            self.problems.append(f"{path} cannot be converted: {error}.")
