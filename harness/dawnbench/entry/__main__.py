"""The process that the referee starts: it imports the entry, then does what the referee asks."""

import importlib
import os
import platform
import resource
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from dawnbench.entry import devices
from dawnbench.entry.api import Config, Items, Predictor, Saved, Training
from dawnbench.entry.link import Link


def packages() -> dict[str, str]:
    from importlib.metadata import distributions

    installed = {str(d.name).lower(): str(d.version) for d in reversed(list(distributions()))}
    return {"python": platform.python_version()} | dict(sorted(installed.items()))


def serve(link: Link) -> None:
    setup = link.receive()
    installed = packages() if setup["list_packages"] else None
    sys.path.insert(0, setup["source"])
    entry = importlib.import_module("entry")
    for name in setup["functions"]:
        if not callable(getattr(entry, name, None)):
            raise AttributeError(f"entry.py has no function `{name}`")
    report = partial(devices.report, setup["device"], setup["base"])
    link.send({"op": "ready", "packages": installed, **report()})

    config, device = Config(setup["config"]), setup["device"]
    assets = {key: Path(path) for key, path in setup["assets"].items()}
    predict: Predictor = lambda items: [0] * len(items)  # noqa: E731 (it measures the floor)
    while True:
        request: Any = link.receive()
        if not isinstance(request, dict):
            send_predictions(link, predict(request), setup["arrays"])
        elif request["op"] == "load":
            del predict  # the last model's memory is free for the next
            predict = entry.load(Saved(Path(request["folder"]), config, device, assets))
            if not callable(predict):
                raise TypeError(f"load returned {predict!r:.80}, not a function of a batch")
            link.send({"op": "loaded", **report()})
        elif request["op"] == "prepare":
            saved = Saved(Path(request["folder"]), config, device, assets)
            entry.prepare(saved, Items(link.receive(), request["truths"]), Path(request["out"]))
            link.send({"op": "prepared", **report()})
        elif request["op"] == "train":
            ranks = request["world_size"]
            run = Training(
                config=config,
                seed=request["seed"],
                device=device,
                assets=assets,
                output=Path(request["output"]),
                time_limit=request["time_limit"],
                resume_from=request["resume_from"] and Path(request["resume_from"]),
                rank=int(os.environ["RANK"]) if ranks > 1 else 0,
                world_size=ranks,
                device_count=request["device_count"],
                _link=link,
                _report=report,
                _staging=Path(request["staging"]),
            )
            train = entry.train
            for module, settings in request["decorators"].items():  # from plug-ins
                train = importlib.import_module(module).decorate(train, settings)
            train(run)
            link.send({"op": "done", **report()})
        else:
            return


def send_predictions(link: Link, answer: Any, as_array: bool) -> None:
    if isinstance(answer, dict):  # the referee would take a dict for one of this module's messages
        raise TypeError("the predictor returned a dict, not a list with one prediction per item")
    if as_array:
        import numpy as np

        answer = np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer)
    link.send(answer, as_array)


def allow_many_open_files() -> None:
    """Docker 29 and most shells allow 1,024, and PyTorch's workers pass a file for each tensor."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**20)), hard))


def main(serve: Callable[[Link], None]) -> None:
    allow_many_open_files()
    link = Link(sys.argv.pop())
    try:
        serve(link)
    except BaseException as error:
        traceback.print_exc()
        link.send({"op": "error", "message": f"{type(error).__name__}: {error}"[:1000]})
        sys.exit(1)


if __name__ == "__main__":
    main(serve)
