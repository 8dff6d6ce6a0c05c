"""Result files written out by hand, as the referee and the importer would leave them."""

import json

from dawnbench.machine import instances

CITED = instances.find("c7i.4xlarge").price.model_dump(mode="json")
MACHINE = {"cpu": "Intel Xeon", "cores": 16, "memory_bytes": 31 * 2**30, "instance": "c7i.4xlarge"}
CONTROL = {"seed": 0, "distinct_items": 14, "ceiling": 0.9, "quality": 0.6}
HOSTILE = [
    "<script>document.title='taken'</script>",
    '"><img src=x onerror="document.title=\'taken\'">',
    "=1+1",
    "[bold]loud[/bold]",
    "{{ 7 * 7 }}",
]


def confirmation(**changes):
    seconds = {"load_seconds": 0.5, "answer_seconds": 0.25, "floor_seconds": 0.25}
    return {"index": 0, "quality": 0.98, "warmed_on": "the control run", **seconds} | changes


def result(name="mlp", seconds=10.0, latency=2.0, run_id="run", **changes):
    """A run that ranks, at $0.001 a second. `seconds=None` is a miss; `a__b=` sets a.b."""
    reached = seconds is not None
    content = {
        "schema": 1,
        "run_id": run_id,
        "started": "2026-12-01T12:00:00Z",
        "rules": 2,
        "status": "reached" if reached else "missed",
        "ranked": True,
        "unranked_because": [],
        "conditions": {"isolated": True, "referee_seed": True},
        "entry": {"name": name, "framework": "pytorch", "seed": 1, "config": {"sgd": {"lr": 0.1}}},
        "task": {"name": "digits", "metric": "top1", "target": 0.97, "official_data": True},
        "training": {
            "seconds_to_target": seconds,
            "cost_usd": seconds / 1000 if reached else None,
            "curve": [{"epoch": 1, "seconds": seconds or 0, "quality": 0.98 if reached else 0.5}],
        },
        "inference": {
            "quality": 0.98 if reached else 0.5,
            "meets_target": reached,
            "latency_ms": None if latency is None else {"mean": latency},
            "cost_usd_per_10k": None if latency is None else latency / 100,
        },
        "audit": {"confirmations": [confirmation()] * reached, "control": CONTROL},
        "system": MACHINE | {"price": CITED},
    }
    for key, value in changes.items():
        section, _, field = key.rpartition("__")
        (content[section] if section else content)[field] = value
    return content


def unranked(*reasons):
    return {"ranked": False, "unranked_because": list(reasons)}


def self_reported(**changes):
    report = {"author": "A lab", "author_email": "lab@example.org", "model": "m", "hardware": "K80"}
    return unranked("it is self-reported") | {
        "self_reported": report | changes,
        "rules": 1,
        "audit": None,
        "task__official_data": False,
        "system__price": {"usd_per_hour": 3.6},
    }


def save(folder, content, name="result.json"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(content))
    return folder / name


def add_run(root, *arguments, **changes):
    return save(root / f"run{len(list(root.glob('run*')))}", result(*arguments, **changes))


def add_set(root, name, times, last=None, **changes):
    """A set whose set.json claims a figure that its runs do not bear out; `last` edits one run."""
    home, set_id = root / name, f"set-{name}"
    runs = [{"run_id": f"{name}-{n}", "seed": n} for n in range(len(times))]
    for run, seconds in zip(runs, times, strict=True):
        own = changes | (last or {} if run is runs[-1] else {})
        own = {"set_id": set_id, "set_runs": runs, "entry__seed": run["seed"]} | own
        save(home / run["run_id"], result(name, seconds, run_id=run["run_id"], **own))
    claim = {"status": "valid", "figures": {"train_seconds": 0.001}}
    planned = {"schema": 1, "set_id": set_id, "entry": name, "task": "digits", "runs": runs}
    return save(home / set_id, planned | claim, "set.json")
