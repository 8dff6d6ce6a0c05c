"""`make bench [ARGS='referee leaderboard']`: each figure beside its bound. Use a quiet machine."""

import importlib
import sys

from dawnbench.machine import description

system = description.describe([])
print(f"{system.cpu}, {system.cores} cores")
over = 0
for name in sys.argv[1:] or ["referee", "leaderboard"]:
    for what, value, unit, bound in importlib.import_module(name).measure():
        over += value >= bound
        verdict = "OVER" if value >= bound else "under"
        print(f"{what:<66}{value:>9.3g} {unit:<3} {verdict} {bound:g}", flush=True)
sys.exit(bool(over))
