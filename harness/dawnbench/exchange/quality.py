"""Reading a submission's accuracy or F1 as fractions."""

from dawnbench.exchange import units
from dawnbench.exchange.table import Cell


def fractions(cells: list[Cell], in_percent: bool) -> list[float]:
    """A column in the unit of its board, or in percent where that is beyond doubt."""
    for cell in cells:
        if cell.value > 100:
            raise cell.error("over 100%")
    percentages = [cell for cell in cells if cell.value > 1 or cell.text.endswith("%")]
    small = [cell for cell in cells if 0 < cell.value <= 1 and not cell.text.endswith("%")]
    if in_percent and small and not percentages:
        raise max(small, key=lambda cell: cell.value).error(
            "which looks like a fraction. DAWNBench's accuracies are percentages, such as 94.1"
        )
    if not in_percent and small and percentages:
        raise min(percentages, small, key=len)[0].error(
            "but the column has both fractions and percentages. Write all as fractions"
        )
    return [units.percent(cell.value) if percentages else cell.value for cell in cells]
