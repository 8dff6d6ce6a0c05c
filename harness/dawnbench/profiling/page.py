"""A profile as one HTML file, in the leaderboard's style. Jinja escapes the entry's text."""

from importlib.resources import files

from jinja2 import PackageLoader

from dawnbench.leaderboard import pages
from dawnbench.profiling.model import Profile
from dawnbench.render import wording

ROWS = 15


def render(profile: Profile) -> str:
    jinja = pages.environment().overlay(loader=PackageLoader(__package__))
    jinja.filters |= {
        "ms": wording.milliseconds,
        "gib": wording.gibibytes,
        "percent": "{:.1%}".format,
    }
    style = (files("dawnbench.leaderboard") / "static" / "site.css").read_text("utf-8")
    return jinja.get_template("profile.html").render(profile=profile, style=style, rows=ROWS)
