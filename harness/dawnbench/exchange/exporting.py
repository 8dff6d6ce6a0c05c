"""Finding results, and writing them in another format without replacing anyone's files."""

from collections.abc import Iterator
from pathlib import Path

from dawnbench.exchange import to_csv, to_dawnbench, to_mlperf
from dawnbench.exchange.report import Report, Skip
from dawnbench.render.tables import csv_table
from dawnbench.results import store
from dawnbench.results.schema import Result
from dawnbench.system.errors import UserError, unknown
from dawnbench.system.files import write_text

FORMATS = ("dawnbench", "mlperf", "csv")


def export(
    source: Path, format: str, to: Path, author: str | None = None, email: str | None = None
) -> Report:
    """Export every result under `source`. A broken one does not stop the others."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    author, email = (author or "").strip(), (email or "").strip()
    signature = author or to_dawnbench.NO_AUTHOR, email or to_dawnbench.NO_EMAIL
    report = Report()
    if not (paths := store.search(source)):
        raise UserError(f"{source} holds no result.json. `dawnbench run` and `import` make them.")
    found = _read(paths, report)
    if format == "csv":
        with report.handling(source):
            if rows := [to_csv.row(result) for _, result in found]:
                _place({Path("results.csv"): csv_table(rows)}, to, source, report)
        return report
    for path, result in found:
        with report.handling(path):
            if format == "mlperf":
                _place(to_mlperf.files(result, author or None), to, path, report)
                continue
            for kind in to_dawnbench.kinds(result):
                with report.handling(path):
                    _place(to_dawnbench.files(result, kind, *signature), to, path, report)
    return report


def _read(paths: list[Path], report: Report) -> Iterator[tuple[Path, Result]]:
    """Each run once, and one at a time: a submitted result is a copy of one in results/."""
    origins: dict[tuple[str, str], Path] = {}
    for path in paths:
        with report.handling(path):
            result = store.read(Result, path)
            first = origins.setdefault((result.entry.name, result.run_id), path)
            if first != path and store.read(Result, first) == result:
                raise Skip(f"it is a copy of {first}")
            yield path, result


def _place(files: dict[Path, str], to: Path, origin: Path, report: Report) -> None:
    """Write files that belong together: all of them, or none if one is in another's way."""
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
