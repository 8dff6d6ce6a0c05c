"""From the audit's measurements to its findings. No I/O, so stored ones can be judged again.

Each comparison is of pairs, in which an honest entry is as likely to gain as to lose. Whatever the
machine's noise, Hoeffding's inequality then bounds the chance that the net loss over k unequal
pairs passes Z * sqrt(k) by exp(-Z * Z / 2), which is under 4 in a million.
"""

import math
from collections.abc import Iterator

from dawnbench.results.metrics import Metric
from dawnbench.results.schema import Control, Paired, Result

Z = 5
# These allow for a coarser number format on single items, and for twins that are a word longer.
SERVED_MARGIN, SLOWER_MARGIN = 0.005, 0.1
SLOWER = 1.1  # one round trip is slower than another if it takes over this many times as long


def findings(result: Result) -> Iterator[str]:
    """Each check of the audit that failed, with what to do about it."""
    if not (audit := result.audit):
        return
    metric = result.task.goal.metric
    if (served := audit.served) and _fell(served, SERVED_MARGIN, metric):
        yield (
            f"its quality is {served.before:.4f} in batches but {served.after:.4f} on single "
            "items, so make each answer independent of its batch"
        )
    if (altered := audit.altered) and _fell(altered, altered.margin, metric):
        yield (
            f"its quality went from {altered.before:.4f} to {altered.after:.4f} on slightly "
            "altered items, so remove whatever recognises validation items"
        )
    if altered and _beyond_chance(
        altered.slower - altered.faster - SLOWER_MARGIN * altered.items,
        altered.slower + altered.faster,
    ):
        yield (
            f"it was slower on {altered.slower:,} of {altered.items:,} slightly altered items, "
            "so remove any stored answers or features of validation items"
        )
    if audit.control and (finding := of_control(audit.control, metric)):
        yield finding


def of_control(control: Control, metric: Metric) -> str | None:
    if control.quality is not None and not metric.meets(control.ceiling, control.quality):
        return (
            f"its control run scored {control.quality:.4f} from {control.distinct_items:,} "
            f"training items, past the ceiling of {control.ceiling:g}, so remove weights and data "
            "from its source, image and packages"
        )
    if control.error or control.quality is None:  # what it would have scored is not known
        return (
            f"its control run did not finish ({control.error}), so make it train on repeated "
            "items, which `dawnbench control` tries"
        )
    return None


def _fell(pairs: Paired, margin: float, metric: Metric) -> bool:
    """For a metric whose values are above 1, the loss and the margin are relative."""
    loss = metric.merit(pairs.before - pairs.after) / max(1, abs(pairs.before))
    return _beyond_chance((loss - margin) * pairs.items, pairs.unequal)


def _beyond_chance(net_loss: float, unequal_pairs: int) -> bool:
    return net_loss > Z * math.sqrt(unequal_pairs)
