"""`dawnbench loaders`: go through the grid, and keep the record and its page up to date."""

import secrets
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import product

from dawnbench import runtimes
from dawnbench.config.settings import Settings
from dawnbench.loaders import adapters, chart, report, splits, trial
from dawnbench.loaders import grid as grids
from dawnbench.loaders.adapters import Loader
from dawnbench.loaders.checks import Refused
from dawnbench.loaders.grid import FEWEST_SAMPLES, Grid
from dawnbench.loaders.record import Cell, Data, Library, Sweep
from dawnbench.loaders.repackaging import Installed
from dawnbench.loaders.splits import Split
from dawnbench.loaders.trial import Setup, Source
from dawnbench.machine import claims, description, nvidia
from dawnbench.results import store
from dawnbench.results.schema import Repackaging
from dawnbench.system import console, paths
from dawnbench.system.errors import EntryError, UserError
from dawnbench.system.files import write_text

RANKS = 2


def command(arguments: list[str], full: bool, plan_only: bool, as_json: bool) -> int:
    grid, settings = grids.read(arguments, full)
    loaders = [adapters.find(name) for name in grid.loader]
    _require_distinct("loaders", [loader.name for loader in loaders])
    if plan_only:
        axes = grid.model_dump(include={"loader", "data", "mode", "batch_size", "workers"})
        print(report.plan(axes, as_json))
        return 0
    conductor = Conductor(grid, settings, loaders)
    sweep, status = conductor.sweep, 130
    with suppress(KeyboardInterrupt):
        conductor.conduct()
        statuses = {cell.status for cell in sweep.cells}
        status = int("measured" not in statuses or bool(statuses & {"refused", "failed"}))
    conductor.save()
    print(sweep.model_dump_json(indent=2) if as_json else console.printable(report.text(sweep)))
    console.say(f"The comparison is in {conductor.folder / 'index.html'}")
    return status


def _require_distinct(what: str, names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two {what} are named '{twice[0]}'. Rename one.")


class Conductor:
    def __init__(self, grid: Grid, settings: Settings, loaders: list[Loader]) -> None:
        self._grid, self._settings, self._loaders = grid, settings, loaders
        self._gpus = nvidia.select(settings, "pytorch")[:1] if "model" in grid.mode else []
        self._flavour = nvidia.flavour("pytorch", self._gpus, settings.runtime.flavour)
        least_trusted = min((loader.entry for loader in loaders), key=lambda e: e.is_reference)
        self._runtime, why_local = runtimes.choose(settings, least_trusted, self._gpus, True)
        if why_local:
            console.say(f"The loaders run without Docker: {why_local}.", "yellow")
        if "remote" in grid.mode:
            from dawnbench.loaders.bucket import Bucket

            self._bucket = Bucket(str(grid.remote))
        found = [splits.find(name, grid.samples, settings.smoke) for name in grid.data]
        _require_distinct("data sets", [split.name for split in found])
        self._splits = {split.name: split for split in found}
        for split, mode in product(found, grid.mode):
            if (count := len(split.wanted(self._classes(split, mode)))) < FEWEST_SAMPLES:
                raise UserError(
                    f"{split.name} has {count} samples for mode={mode}; "
                    f"a check needs {FEWEST_SAMPLES}."
                )
        self._passed_charts: list[tuple[str, str, Setup]] = []
        self.sweep = self._draft()
        self.folder = (settings.output / "loaders" / store.new_id()).resolve()
        (self.folder / "logs").mkdir(parents=True)

    def _draft(self) -> Sweep:
        grid, settings = self._grid, self._settings
        system = description.describe(self._gpus)
        system.runtime, system.runtime_version = self._runtime.name, self._runtime.version
        described = [loader.description for loader in self._loaders]
        cells = []
        axes = product(described, self._splits, grid.mode, grid.batch_size, grid.workers)
        for about, data, mode, batch_size, workers in axes:
            cell = Cell(
                loader=about.name,
                data=data,
                mode=mode,
                batch_size=batch_size,
                workers=workers,
                status="waiting" if mode in about.modes else "unsupported",
            )
            if about.unavailable:
                cell.status, cell.reason = "unavailable", about.unavailable
            cells.append(cell)
        return Sweep(
            started=store.now(),
            harness_version=version("dawnbench"),
            smoke=settings.smoke,
            seed=secrets.randbelow(2**30) if settings.seed is None else settings.seed,
            lap_seconds=grid.seconds,
            system=system,
            loaders=[Library(name=d.name, title=d.title, how=d.how) for d in described],
            data=[
                Data(
                    name=name,
                    samples=len(split.labels),
                    size_bytes=split.size_bytes,
                    pngs=sum(path.suffix.lower() == ".png" for path in split.photographs),
                    side=grid.size if split.images is None else split.images.shape[1],
                )
                for name, split in self._splits.items()
            ],
            cells=cells,
        )

    def conduct(self) -> None:
        """Every image is built first, so that the timings stand close together."""
        installed = {own.loader.name: own for own in map(self._install, self._loaders) if own}
        libraries = {library.name: library for library in self.sweep.loaders}
        waiting = [cell for cell in self.sweep.cells if cell.status == "waiting"]
        waiting.sort(
            key=lambda c: (list(self._splits).index(c.data), c.mode, c.batch_size, c.workers)
        )
        claim = claims.Claim(
            cores=description.own_cores(), gpus=frozenset(c.uuid for c in self._gpus)
        )
        with claims.held(claim) as neighbours:
            for number, cell in enumerate(waiting, 1):
                self._fill(cell, own := installed[cell.loader])
                libraries[cell.loader].version = own.version
                libraries[cell.loader].image_id = own.environment.image_id
                self.sweep.shared = neighbours.in_words() or None
                console.say(f"{number}/{len(waiting)} {report.line(cell)}")
                self.save()

    def save(self) -> None:
        record = self.sweep.model_dump_json(indent=2)
        write_text(self.folder / "loaders.json", paths.without_home(record) + "\n")
        write_text(self.folder / "index.html", report.page(self.sweep))

    def _install(self, loader: Loader) -> Installed | None:
        cells = [c for c in self.sweep.cells if (c.loader, c.status) == (loader.name, "waiting")]
        if not cells:
            return None
        try:
            environment = self._runtime.build(loader.entry, self._flavour)
        except EntryError as error:
            console.say(f"warning: {error}", "yellow")
            for cell in cells:
                cell.status, cell.reason = "unavailable", _first_line(error)
            return None
        return Installed(
            loader, environment, self._settings, self.folder / "logs" / f"{loader.name}.log"
        )

    def _fill(self, cell: Cell, installed: Installed) -> None:
        split = self._splits[cell.data]
        setup = Setup(
            batch_size=cell.batch_size,
            workers=cell.workers,
            size=self._grid.size,
            seed=self.sweep.seed,
            ranks=RANKS if cell.mode == "ranks" else 1,
            classes=self._classes(split, cell.mode),
            device=(self.sweep.system.device if cell.mode == "model" else None),
            gpus=self._gpus if cell.mode == "model" else [],
        )
        try:
            if split.images is None:
                self._check_on_charts(installed, cell.mode, setup)
            source, cell.repackaging = self._source(installed, split, cell.mode)
            with trial.opened(installed, source, setup) as opened:
                opened.check(pixels=split.images is not None)
                cell.measurement, cell.status = opened.measure(self._grid), "measured"
        except Refused as refusal:
            cell.status, cell.reason = "refused", f"It {refusal}."
        except EntryError as error:
            cell.status, cell.reason = "failed", _first_line(error)
        finally:
            if cell.mode == "remote" and installed.log.exists():
                cell.reason = cell.reason and self._bucket.hidden(cell.reason)
                said = installed.log.read_text("utf-8", "replace")
                write_text(installed.log, self._bucket.hidden(said))

    def _check_on_charts(self, installed: Installed, mode: str, setup: Setup) -> None:
        """A photograph's crop does not tell where it was cut, and a chart's does."""
        charts = splits.test_charts()
        classes = _every_fifth(charts) if setup.classes else None
        setup = replace(setup, size=chart.CROP, classes=classes, device=None, gpus=[])
        case = (installed.loader.name, "alone" if mode == "model" else mode, setup)
        if case not in self._passed_charts:
            with trial.opened(installed, self._source(installed, charts, mode)[0], setup) as opened:
                opened.check(pixels=True)
            self._passed_charts.append(case)

    def _source(
        self, installed: Installed, split: Split, mode: str
    ) -> tuple[Source, Repackaging | None]:
        folder, name, repackaging = split.folder, split.identity, None
        if installed.loader.description.format:
            folder, repackaging = installed.repackaged(split.folder, split.identity)
            name = folder.parent.name
        if mode != "remote":
            return Source(split, folder), repackaging
        url = self._bucket.holding(folder, name)
        return Source(split, folder, url, self._bucket.access), repackaging

    def _classes(self, split: Split, mode: str) -> list[int] | None:
        return (self._grid.classes or _every_fifth(split)) if mode == "filter" else None


def _every_fifth(split: Split) -> list[int]:
    return list(range(0, int(split.labels.max()) + 1, 5))


def _first_line(error: Exception) -> str:
    return paths.without_folders(str(error)).partition("\n")[0]
