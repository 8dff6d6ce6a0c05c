"""A profile's report, as one HTML page and as a few lines for the terminal."""

from dawnbench.profiling.model import Profile
from dawnbench.render import pages, wording

PAGE_ROWS, TEXT_ROWS = 15, 8


def page(profile: Profile) -> str:
    jinja = pages.templates(__package__)
    jinja.filters.update(ms=wording.milliseconds, gib=wording.gibibytes, percent="{:.1%}".format)
    return jinja.get_template("profile.html").render(profile=profile, rows=PAGE_ROWS)


def text(profile: Profile) -> str:
    lines = []
    for rank in profile.ranks:
        steps = f"{len(rank.steps)} steps of {wording.milliseconds(rank.mean_step_ms)}"
        lines.append(
            f"rank {rank.rank}: {steps}, {rank.data_wait_share:.1%} of it waiting for data"
        )
        for operation in rank.breakdown.operations[:TEXT_ROWS] if rank.breakdown else []:
            lines.append(f"  {operation.share:6.1%}  {wording.line(operation.name):.100}")
        lines += (f"  * {wording.line(advice)}" for advice in rank.advice)
    if profile.wrapper_output:
        lines.append(f"{profile.profiler} wrote to {profile.wrapper_output}/, beside the page.")
    return "\n".join(lines)
