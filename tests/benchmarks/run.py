"""`make bench [ARGS='referee leaderboard']`: each figure beside its bound. Use a quiet machine."""

import importlib
import sys

from dawnbench.machine import description

PARTS = ["referee", "leaderboard", "commands", "loadgen", "rates"]


def main():
    system = description.describe([])
    print(f"{system.cpu}, {system.cores} cores")
    over = 0
    for name in sys.argv[1:] or PARTS:
        for what, value, unit, bound in importlib.import_module(f"benchmarks.{name}").measure():
            verdict = "" if bound is None else f"{'under' if value < bound else 'OVER'} {bound:g}"
            over += verdict.startswith("OVER")
            print(f"{what:<70}{value:>9.4g} {unit:<3} {verdict}", flush=True)
    sys.exit(bool(over))


if __name__ == "__main__":
    main()
