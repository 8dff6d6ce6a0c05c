"""The Jinja environment of every HTML page. A page's template extends templates/page.html."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from dawnbench.render import charts, wording


def templates(package: str) -> Environment:
    """The templates of a package, and the shared ones. Every value is escaped and on one line."""
    jinja = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: wording.line(value) if type(value) is str else value,
    )
    jinja.globals.update(charts=charts, wording=wording)
    return jinja
