"""`dawnbench loaders`: check and time each cell of the grid, and save the report after each."""

import secrets
from contextlib import suppress
from importlib.metadata import version
from itertools import product

from dawnbench import runtimes
from dawnbench.config.settings import Settings
from dawnbench.loaders import adapters, chart, report, splits, trial
from dawnbench.loaders import grid as grids
from dawnbench.loaders.adapters import Loader
from dawnbench.loaders.checks import Refused
from dawnbench.loaders.grid import FEWEST_SAMPLES, Grid
from dawnbench.loaders.record import Cell, Library, Sweep
from dawnbench.loaders.repackaging import Declined, Installed
from dawnbench.loaders.splits import Split
from dawnbench.loaders.trial import Workload
from dawnbench.machine import claims, description, nvidia
from dawnbench.results import store
from dawnbench.system import EntryError, UserError, console, paths
from dawnbench.system.files import write_text


def command(arguments: list[str], full: bool, plan_only: bool, as_json: bool) -> int:
    grid, settings = grids.read(arguments, full)
    loaders = [adapters.find(name) for name in grid.loader]
    _require_distinct("loaders", [loader.name for loader in loaders])
    if plan_only:
        axes = grid.model_dump(include={"loader", "data", "mode", "batch_size", "workers"})
        print(report.plan(axes, as_json))
        return 0
    benchmark = LoaderBenchmark(grid, settings, loaders)
    sweep, status = benchmark.sweep, 130
    with suppress(KeyboardInterrupt):
        benchmark.run()
        statuses = {cell.status for cell in sweep.cells}
        status = int("measured" not in statuses or bool(statuses & {"refused", "failed"}))
    benchmark.save()
    print(sweep.model_dump_json(indent=2) if as_json else console.printable(report.text(sweep)))
    console.say(f"The comparison is in {benchmark.folder / 'index.html'}")
    return status


def _require_distinct(what: str, names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two {what} are named '{twice[0]}'. Rename one.")


class LoaderBenchmark:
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
        data_sets = [splits.find(name, grid.samples, settings.smoke) for name in grid.data]
        _require_distinct("data sets", [split.name for split in data_sets])
        self._splits = {split.name: split for split in data_sets}
        for split, mode in product(data_sets, grid.mode):
            if (count := len(split.wanted(_classes(split, mode, grid.classes)))) < FEWEST_SAMPLES:
                raise UserError(
                    f"{split.name} has {count} samples for mode={mode}; "
                    f"a check needs {FEWEST_SAMPLES}."
                )
        self._passed_charts: list[tuple[str, str, int, int]] = []
        self.sweep = self._new_sweep()
        self.folder = store.output_folder(settings.output / "loaders" / store.new_id())

    def _new_sweep(self) -> Sweep:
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
            data=[split.describe(grid.size) for split in self._splits.values()],
            cells=cells,
        )

    def run(self) -> None:
        """Build every loader's image first, so that all timings are taken close together."""
        installed = {own.loader.name: own for own in map(self._install, self._loaders) if own}
        libraries = {library.name: library for library in self.sweep.loaders}
        waiting = [cell for cell in self.sweep.cells if cell.status == "waiting"]
        order = list(self._splits)
        waiting.sort(key=lambda c: (order.index(c.data), c.mode, c.batch_size, c.workers))
        with claims.held(claims.of(self._gpus)) as neighbours:
            for number, cell in enumerate(waiting, 1):
                self._measure(cell, own := installed[cell.loader])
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
        log = self.folder / "logs" / f"{loader.name}.log"
        return Installed(loader, environment, self._settings, log)

    def _measure(self, cell: Cell, installed: Installed) -> None:
        split = self._splits[cell.data]
        try:
            if split.images is None:
                self._check_on_charts(cell, installed)
            work = self._workload(cell, installed, split, self._grid.size, self._grid.classes)
            with trial.started(installed, work) as process:
                process.check(pixels=split.images is not None)
                cell.measurement, cell.status = process.measure(self._grid), "measured"
        except Refused as refusal:
            cell.status, cell.reason = "refused", f"It {refusal}."
        except EntryError as error:
            cell.status, cell.reason = "failed", _first_line(error)
        finally:
            if cell.mode == "remote" and installed.log.exists():
                cell.reason = cell.reason and self._bucket.redact(cell.reason)
                said = installed.log.read_text("utf-8", "replace")
                write_text(installed.log, self._bucket.redact(said))

    def _check_on_charts(self, cell: Cell, installed: Installed) -> None:
        """A crop of a photograph does not show where it was cut, so crops are checked on charts."""
        cell = cell.model_copy(update={"mode": "alone"} if cell.mode == "model" else {})
        case = cell.loader, cell.mode, cell.batch_size, cell.workers
        if case not in self._passed_charts:
            work = self._workload(cell, installed, splits.test_charts(), chart.CROP, None)
            with trial.started(installed, work) as process:
                process.check(pixels=True)
            self._passed_charts.append(case)

    def _workload(
        self, cell: Cell, installed: Installed, split: Split, size: int, classes: list[int] | None
    ) -> Workload:
        """Convert the split to the loader's format and upload it, if the cell needs that."""
        folder, url, access = split.folder, None, None
        if installed.loader.converts(folder):
            with suppress(Declined):
                folder, cell.repackaging = installed.repackaged(folder, folder.parent.name)
        if cell.mode == "remote":
            url, access = self._bucket.upload(folder, folder.parent.name), self._bucket.access
        classes = _classes(split, cell.mode, classes)
        gpus = self._gpus if cell.mode == "model" else []
        return Workload(cell, split, folder, size, self.sweep.seed, classes, gpus, url, access)


def _classes(split: Split, mode: str, given: list[int] | None) -> list[int] | None:
    return (given or [*range(0, int(split.labels.max()) + 1, 5)]) if mode == "filter" else None


def _first_line(error: Exception) -> str:
    return paths.without_folders(str(error)).partition("\n")[0]
