"""Walking a tree of DAWNBench submissions, and writing a result for each."""

from pathlib import Path

from dawnbench.exchange import boards, from_dawnbench, names
from dawnbench.exchange.report import Report, Skip
from dawnbench.results import Result, store
from dawnbench.system import UserError
from dawnbench.system.files import is_hidden


def import_tree(source: Path, to: Path) -> Report:
    """Import every submission under `source`. A broken one does not stop the others."""
    files = _search(source)
    if not any(map(boards.of_file, files)):
        raise UserError(f"{source} holds no DAWNBench submission. Their paths are {boards.LAYOUT}.")
    beside = {(path.with_suffix(""), path.suffix.lower()): path for path in files}
    report = Report()
    origins: dict[str, Path] = {}
    for path in files:
        with report.handling(path):
            stem = path.with_suffix("")
            if path.suffix.lower() == ".tsv" and (stem, ".json") in beside:
                continue
            result = _read(path, beside.get((stem, ".tsv"), path.with_suffix(".tsv")))
            if (first := origins.setdefault(result.run_id, path)) != path:
                raise UserError(
                    f"{path} has the same name (or originalName), author and model as {first}. "
                    "If they are two submissions, change one."
                )
            target = to / names.slug(result.entry.name) / result.run_id / "result.json"
            target.parent.mkdir(parents=True, exist_ok=True)
            store.write(result, target)
            report.written.append(str(target))
    return report


def _search(source: Path) -> list[Path]:
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if not source.is_dir():
        return [source.with_suffix(".json")]
    tables = (path for path in source.rglob("*") if path.suffix.lower() in (".json", ".tsv"))
    return sorted(path for path in tables if not any(map(_ignored, path.relative_to(source).parts)))


def _ignored(name: str) -> bool:
    return is_hidden(name) or name.startswith("~$")  # Excel's lock files start so


def _read(path: Path, tsv: Path) -> Result:
    if not (place := boards.of_file(path)):
        raise Skip(f"its path is not {boards.LAYOUT}")
    if path == tsv:
        raise UserError(f"{path} has no {path.stem}.json beside it.")
    board, kind = place
    if kind == "train":
        return from_dawnbench.trained(path, tsv, board)
    return from_dawnbench.served(path, board)
