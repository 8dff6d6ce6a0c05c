"""The site's files, as text. Everything taken from a result passes through Jinja's escaping."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dawnbench.leaderboard import boards, charts, facts
from dawnbench.leaderboard.boards import Board, Row
from dawnbench.leaderboard.listings import Listing
from dawnbench.leaderboard.publish import PAGES
from dawnbench.render import wording
from dawnbench.system.files import digest

FIRST_ROWS = 10
MOST_SUGGESTIONS = 200
_WEB_ADDRESS = re.compile(r"https?://[^\s\x00-\x1f]+", re.IGNORECASE)


def render(listings: Sequence[Listing], made: Sequence[Board]) -> dict[str, str]:
    """Each file's content under its path."""
    jinja = environment()
    static = files(__package__) / "static"
    site = {name: (static / name).read_text("utf-8") for name in ("site.css", "site.js")}

    # The index holds each board's first rows; site.js takes the rest from rows.js as they are
    # asked for, so the page that the browser lays out does not grow with the results.
    row_html = jinja.get_template("parts.html").module.row  # type: ignore[attr-defined]
    rows = [[[row_html(row, b.metric), *_keys(row)] for row in b.rows] for b in made]
    site["rows.js"] = f"const ROWS = {json.dumps(rows, separators=(',', ':'))};\n"
    site["index.html"] = jinja.get_template("index.html").render(
        tasks=[_task(name, listed, made) for name, listed in boards.by_task(listings).items()],
        hardware=_commonest(listing.hardware for listing in listings),
        frameworks=_commonest(listing.result.entry.framework for listing in listings),
        first_rows=FIRST_ROWS,
    )

    template = jinja.get_template("result.html")
    for whole in listings:
        for listing in (whole, *whole.members):
            site[page(listing)] = template.render(
                listing=listing,
                result=listing.result,
                part_of=None if listing is whole else whole,
                chart=charts.curves(listing.members or [listing]),
                sections=facts.sections(listing.result, measured=not listing.members),
            )
    return site


def page(listing: Listing) -> str:
    """A path that is safe on any system, and the same in every build."""
    names = listing.result.task.name, listing.result.entry.name, listing.id
    unique = digest(json.dumps([*names, bool(listing.members)]))[:12]
    return f"{PAGES}/{_slug(names[1])}-{unique}.html"


def _slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "result"


def _anchor(task: str) -> str:
    slug = _slug(task)
    return slug if slug == task else f"{slug}-{digest(json.dumps(task))[:6]}"


def _keys(row: Row) -> list[Any]:
    """What site.js sorts and filters by, in the order of its KEYS."""
    listing, result = row.listing, row.listing.result
    return [
        f"{result.entry.name} {listing.byline}",
        row.value,
        listing.figures.latency_ms,
        listing.hardware,
        result.entry.framework,
        result.started.date().isoformat(),
    ]


def _task(name: str, listings: Sequence[Listing], made: Sequence[Board]) -> dict[str, Any]:
    own = {board.metric: board for board in made if board.task == name}
    times, costs = own.get(boards.TIME), own.get(boards.COST)
    leading = times.comparable[: charts.MOST_CURVES] if times else []
    return {
        "name": name,
        "goal": next((str(each.result.task.goal) for each in listings if not each.caveats), None),
        "count": len(listings),
        "boards": [(n, board) for n, board in enumerate(made) if board.task == name],
        "curves": charts.curves([row.listing for row in leading]),
        "frontier": costs and charts.time_against_cost(costs),
        "on_no_board": [x for x in listings if all(m.of(x) is None for m in boards.METRICS)],
    }


def _commonest(values: Iterable[str | None]) -> list[str]:
    counts = Counter(value for value in values if value)
    return sorted((value for value, _ in counts.most_common(MOST_SUGGESTIONS)), key=str.lower)


def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: wording.line(value) if type(value) is str else value,
    )
    jinja.globals.update(boards=boards, charts=charts, facts=facts, wording=wording)
    jinja.filters.update(page=page, anchor=_anchor)
    jinja.tests["web_address"] = _WEB_ADDRESS.fullmatch
    return jinja
