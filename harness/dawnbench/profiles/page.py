"""A profile as one HTML file, in the leaderboard's style. Jinja escapes the entry's text."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from dawnbench.profiles.model import Profile
from dawnbench.reports import wording

ROWS = 15


def render(profile: Profile) -> str:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: wording.line(value) if type(value) is str else value,
    )
    jinja.filters |= {
        "ms": wording.milliseconds,
        "gib": wording.gibibytes,
        "percent": "{:.1%}".format,
    }
    style = (files("dawnbench.reports") / "static" / "site.css").read_text("utf-8")
    return jinja.get_template("profile.html").render(profile=profile, style=style, rows=ROWS)
