"""Finding results, and writing them in another format without replacing anyone's files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from dawnbench.exchange import to_csv, to_dawnbench, to_mlperf
from dawnbench.exchange.report import Report, Skip
from dawnbench.render.tables import csv_table
from dawnbench.results import Result, store
from dawnbench.system import UserError
from dawnbench.system.files import write_text

Format = Literal["dawnbench", "mlperf", "csv"]


def export(
    source: Path, format: Format, to: Path, author: str | None = None, email: str | None = None
) -> Report:
    """Export every result under `source`. A broken one does not stop the others."""
    author, email = (author or "").strip(), (email or "").strip()
    report = Report()
    if not (paths := store.search(source)):
        raise UserError(f"{source} holds no result.json. `dawnbench run` and `import` make them.")
    results = _read(paths, report)
    if format == "csv":
        with report.handling(source):
            if rows := [to_csv.row(result) for _, result in results]:
                _write({Path("results.csv"): csv_table(rows)}, to, source, report)
        return report
    for path, result in results:
        with report.handling(path):
            if format == "mlperf":
                _write(to_mlperf.files(result, author or None), to, path, report)
                continue
            for kind in to_dawnbench.kinds(result):
                with report.handling(path):
                    _write(to_dawnbench.files(result, kind, author, email), to, path, report)
    return report


def _read(paths: list[Path], report: Report) -> Iterator[tuple[Path, Result]]:
    """Read results lazily. A copy is skipped: `submit` copies a run from results/, for example."""
    origins: dict[tuple[str, str], Path] = {}
    for path in paths:
        with report.handling(path):
            result = store.read(Result, path)
            first = origins.setdefault((result.entry.name, result.run_id), path)
            if first != path and store.read(Result, first) == result:
                raise Skip(f"it is a copy of {first}")
            yield path, result


def _write(files: dict[Path, str], to: Path, origin: Path, report: Report) -> None:
    """Write all of these files, or none if any would replace a file with other content."""
    for name, text in files.items():
        content, path = text.encode(), to / name
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise UserError(
                f"{origin} was not exported: {path} exists and holds something else. "
                "Remove it, or choose another --to."
            )
    for name, text in files.items():
        path = to / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, text)
        report.written.append(str(path))
