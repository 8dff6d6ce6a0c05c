"""`dawnbench profile`: record -> read each rank's trace -> advise -> JSON, page and terminal."""

from dawnbench.config import entries
from dawnbench.profiling import recording, report
from dawnbench.system import console, paths
from dawnbench.system.files import write_text


def command(entry_name: str, overrides: list[str], as_json: bool) -> int:
    try:
        profile, folder = recording.record(entries.find(entry_name), overrides)
    except KeyboardInterrupt:
        console.say("Interrupted, so there is no profile.", "red")
        return 130
    text = paths.without_home(profile.model_dump_json(indent=2))
    write_text(folder / "profile.json", text + "\n")
    write_text(folder / "profile.html", report.page(profile))
    print(text if as_json else report.text(profile))
    console.say(f"The page is at {folder / 'profile.html'}")
    return 0
