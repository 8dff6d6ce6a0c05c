"""One `dawnbench run`: plan it, resolve its inputs, and hand both to the referee."""
