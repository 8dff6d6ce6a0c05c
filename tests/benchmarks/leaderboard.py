"""How long the leaderboard takes to build, and to use in a browser where there is one."""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from leaderboard import browser, samples

Figure = tuple[str, float, str, float]
BUILD_SECONDS = {1_000: 5.0, 10_000: 50.0}
CHECKPOINTS = 30
# The milliseconds until what an action changed has been laid out.
TIMED = """(() => {{
    const start = performance.now();
    {}
    document.body.offsetHeight;
    return performance.now() - start;
}})()"""
ACTIONS = {
    "sort by hardware": "document.querySelector('[data-key=hardware]').click();",
    "filter by hardware": """const input = document.querySelector('[name=hardware]');
        input.value = 'gpu 1';
        input.dispatchEvent(new Event('input', {bubbles: true}));""",
}


def measure() -> list[Figure]:
    """Rows of what, value, unit and upper bound."""
    rows: list[Figure] = []
    for count, bound in BUILD_SECONDS.items():
        with TemporaryDirectory() as folder:
            write_results(Path(folder, "results"), count)
            command = [
                sys.executable,
                "-m",
                "dawnbench",
                "leaderboard",
                "results",
                "--site",
                "site",
            ]
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            rows.append((f"leaderboard of {count:,} results, with its site", seconds, "s", bound))
            if count == max(BUILD_SECONDS):
                rows += _use(Path(folder, "site", "index.html"), f"index of {count:,} results")
    return rows


def write_results(folder: Path, count: int) -> None:
    """Single runs with all four figures: the most rows that so many results can make."""
    draw = random.Random(0)
    for n in range(count):
        seconds = draw.uniform(5, 5000)
        curve = [
            {"epoch": i, "seconds": seconds * i / CHECKPOINTS, "quality": 0.97 * i / CHECKPOINTS}
            for i in range(1, CHECKPOINTS + 1)
        ]
        content = samples.result(
            f"entry-{n}",
            seconds,
            latency=draw.uniform(0.1, 50),
            task__name=("cifar10", "digits", "squad")[n % 3],
            training__curve=curve,
            entry__config={f"setting_{i}": draw.random() for i in range(20)},
            entry__packages={f"package-{i}": "1.2.3" for i in range(30)},
            system__gpus=[{"name": f"GPU {draw.randrange(50)}"}],
        )
        samples.save(folder / f"entry-{n}" / "run", content)


def _use(index: Path, what: str) -> list[Figure]:
    rows: list[Figure] = [(f"{what}: size", index.stat().st_size / 1000, "kB", 500.0)]
    if not browser.is_installed():
        print("The index is not timed: that needs chromium and chromedriver.", file=sys.stderr)
        return rows
    with browser.chromium() as page:
        page.open(index)
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        rows.append((f"{what}: load", loaded, "ms", 2000.0))
        for action, script in ACTIONS.items():
            rows.append((f"{what}: {action}", page.evaluate(TIMED.format(script)), "ms", 200.0))
    return rows


if __name__ == "__main__":
    for what, value, unit, bound in measure():
        print(f"{what:<50}{value:>10.1f} {unit:<3} (at most {bound:g})")
