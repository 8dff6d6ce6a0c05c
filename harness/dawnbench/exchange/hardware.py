"""A result's machine in a few words."""

from collections import Counter

from dawnbench.results import Result


def describe(result: Result) -> str:
    """As its author wrote it, or else like `2 x Tesla T4 / 48 CPU (g4dn.12xlarge)`."""
    if result.self_reported:
        return result.self_reported.hardware
    system = result.system
    gpus = Counter(gpu.name for gpu in system.gpus if gpu.used and system.device != "cpu")
    parts = [f"{count} x {name}" for name, count in gpus.items()] or [system.cpu or "unknown"]
    if system.cores:
        parts.append(f"{system.cores} CPU")
    return " / ".join(parts) + (f" ({system.instance})" if system.instance else "")
