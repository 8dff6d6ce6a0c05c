"""`dawnbench profile`: record a profile, and report it as JSON, as a page and in the terminal."""

from dawnbench.config import entries
from dawnbench.profiling import recording
from dawnbench.profiling.model import Profile
from dawnbench.render import pages, wording
from dawnbench.system import console, paths
from dawnbench.system.files import write_text

PAGE_ROWS, TEXT_ROWS = 15, 8


def command(entry_name: str, overrides: list[str], as_json: bool) -> int:
    try:
        profile, folder = recording.record(entries.find(entry_name), overrides)
    except KeyboardInterrupt:
        console.say("Interrupted, so there is no profile.", "red")
        return 130
    text = paths.without_home(profile.model_dump_json(indent=2))
    write_text(folder / "profile.json", text + "\n")
    write_text(folder / "profile.html", page(profile))
    print(text if as_json else _text(profile))
    console.say(f"The page is at {folder / 'profile.html'}")
    return 0


def page(profile: Profile) -> str:
    jinja = pages.templates(__package__)
    jinja.filters.update(ms=wording.milliseconds, gib=wording.gibibytes, percent="{:.1%}".format)
    return jinja.get_template("profile.html").render(profile=profile, rows=PAGE_ROWS)


def _text(profile: Profile) -> str:
    lines = []
    for rank in profile.ranks:
        steps = f"{len(rank.steps)} steps of {wording.milliseconds(rank.mean_step_ms)}"
        waiting = f"{rank.data_wait_share:.1%} of it waiting for data"
        lines.append(f"rank {rank.rank}: {steps}, {waiting}")
        for operation in rank.breakdown.operations[:TEXT_ROWS] if rank.breakdown else []:
            lines.append(f"  {operation.share:6.1%}  {wording.line(operation.name):.100}")
        lines += (f"  * {wording.line(advice)}" for advice in rank.advice)
    if profile.wrapper_output:
        lines.append(f"{profile.profiler} wrote to {profile.wrapper_output}/, beside the page.")
    return "\n".join(lines)
