"""A profile in a few lines of text."""

from dawnbench.profiling.model import Profile, Rank
from dawnbench.render import wording

ROWS = 8


def as_text(profile: Profile) -> str:
    lines = [line for rank in profile.ranks for line in _rank(rank)]
    if profile.wrapper_output:
        lines.append(f"{profile.profiler} wrote to {profile.wrapper_output}/, beside the page.")
    return "\n".join(lines)


def _rank(rank: Rank) -> list[str]:
    lines = [
        f"rank {rank.rank}: {len(rank.steps)} steps of {wording.milliseconds(rank.mean_step_ms)}, "
        f"{rank.data_wait_share:.1%} of it waiting for data"
    ]
    for operation in rank.breakdown.operations[:ROWS] if rank.breakdown else []:
        lines.append(f"  {operation.share:6.1%}  {wording.line(operation.name):.100}")
    return lines + [f"  * {wording.line(advice)}" for advice in rank.advice]
