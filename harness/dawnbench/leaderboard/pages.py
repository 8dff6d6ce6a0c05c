"""Rendering the static site: the index, its rows and script, and a page for each listing."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from dawnbench.leaderboard import boards, charts, facts
from dawnbench.leaderboard.boards import Board, Row
from dawnbench.leaderboard.listings import Listing
from dawnbench.leaderboard.publish import PAGES
from dawnbench.render.charts import COLOURS
from dawnbench.render.pages import templates
from dawnbench.results.figures import LABELS
from dawnbench.system.files import digest

FIRST_ROWS = 10
MOST_SUGGESTIONS = 200
_WEB_ADDRESS = re.compile(r"https?://[^\s\x00-\x1f]+", re.IGNORECASE)


def render(listings: Sequence[Listing], all_boards: Sequence[Board]) -> dict[str, str]:
    """Map the path of each file of the site to its content."""
    jinja = templates(__package__)
    jinja.globals.update(labels=LABELS, row_of=boards.row_of, facts=facts)
    jinja.filters.update(page=page, anchor=_anchor)
    jinja.tests["web_address"] = _WEB_ADDRESS.fullmatch
    site = {name: jinja.get_template(name).render() for name in ("site.css", "site.js")}

    # The index holds only each board's first rows, to stay small. site.js gets more from rows.js.
    row_html = jinja.get_template("parts.html").module.row  # type: ignore[attr-defined]
    rows = [[[row_html(row, b), *_keys(row)] for row in b.rows] for b in all_boards]
    site["rows.js"] = f"const ROWS = {json.dumps(rows, separators=(',', ':'))};\n"
    tasks = [_task(name, listed, all_boards) for name, listed in boards.by_task(listings).items()]
    site["index.html"] = jinja.get_template("index.html").render(
        tasks=tasks,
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
    """The path of a listing's page. It is valid on any system, and the same in every build."""
    names = listing.result.task.name, listing.result.entry.name, listing.id
    unique = digest(json.dumps([*names, bool(listing.members)]))[:12]
    return f"{PAGES}/{_slug(names[1])}-{unique}.html"


def _slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "result"


def _anchor(task: str) -> str:
    slug = _slug(task)
    return slug if slug == task else f"{slug}-{digest(json.dumps(task))[:6]}"


def _keys(row: Row) -> list[Any]:
    """The values that site.js sorts and filters by, in the order of its KEYS."""
    listing, result = row.listing, row.listing.result
    return [
        f"{result.entry.name} {listing.byline}",
        row.value,
        listing.figures.latency_ms,
        listing.hardware,
        result.entry.framework,
        result.started.date().isoformat(),
    ]


def _task(name: str, listings: Sequence[Listing], all_boards: Sequence[Board]) -> dict[str, Any]:
    own = {board.figure: board for board in all_boards if board.task == name}
    times, costs = own.get("train_seconds"), own.get("train_cost_usd")
    leading = [row.listing for row in times.comparable[:COLOURS]] if times else []
    return {
        "name": name,
        "goal": next((str(each.result.task.goal) for each in listings if not each.caveats), None),
        "count": len(listings),
        "boards": [(n, board) for n, board in enumerate(all_boards) if board.task == name],
        "leading": leading,
        "curves": charts.curves(leading),
        "frontier": costs and charts.time_against_cost(costs),
        "on_no_board": [x for x in listings if not x.figures.model_dump(exclude_none=True)],
    }


def _commonest(values: Iterable[str | None]) -> list[str]:
    counts = Counter(value for value in values if value)
    return sorted((value for value, _ in counts.most_common(MOST_SUGGESTIONS)), key=str.lower)
