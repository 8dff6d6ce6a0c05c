"""The machine under a run: its hardware, its price, and what the run uses of it."""
