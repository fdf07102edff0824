"""The page and its status. Everything that is chosen on it is in its address, so that a link shows the same."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from importlib import resources
from urllib.parse import urlencode, urlsplit

import flask

from webhook.audit.page import render
from webhook.dashboard.feed import Feed
from webhook.dashboard.node_map import FREE, KEPT, SICK, UNQUEUED
from webhook.dashboard.overview import Overview
from webhook.model.quantities import parse_amount
from webhook.model.raw import Json

_CHOICES = ("q", "queue", "node", "workload")
_MAX_ROWS, _MAX_FAULTS_OF_A_CHECK = 100, 5
# With more hosts than this, the map leaves their names to tooltips.
_MAX_NAMED_HOSTS = 200
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(feed: Feed, hosts: Collection[str]) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)

    @app.before_request
    def check_host() -> flask.Response | None:
        """Another site's page could otherwise read this one, by pointing its own name at this address."""
        if urlsplit(f"//{flask.request.host}").hostname in hosts:
            return None
        text = "The dashboard does not answer to this host name. Add it with --allow-host.\n"
        return flask.Response(text, 403, mimetype="text/plain")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> str:
        version, overview = feed.current
        chosen = {key: value for key in _CHOICES if (value := flask.request.args.get(key, "")[:600])}
        return render_page(overview, {**feed.status(), "version": version}, chosen)

    @app.get("/status")
    def status() -> Json:
        return feed.status()

    return app


def render_page(overview: Overview, status: Json, chosen: Mapping[str, str]) -> str:
    words, queue, node = chosen.get("q", "").lower().split(), chosen.get("queue"), chosen.get("node")
    rows = [
        each
        for each in overview.rows.values()
        if queue in (None, each.queue) and (not node or node in each.nodes) and (not words or each.matches(words))
    ]
    selected = overview.rows.get(chosen.get("workload", ""))
    marked = {name for each in ([selected] if selected else rows if words or queue else []) for name in each.nodes}
    if words and not selected:
        marked |= {e.name for e in overview.survey.state.nodes.all() if all(w in e.name.lower() for w in words)}
    seen, faults = Counter[str](), []
    for fault in overview.faults:
        seen[fault.check] += 1
        faults += [fault] * (seen[fault.check] <= _MAX_FAULTS_OF_A_CHECK)

    def link(**changes: str) -> str:
        return "?" + urlencode({key: value for key, value in {**chosen, **changes}.items() if value}, safe="/")

    return render(
        _asset("dashboard.html"),
        more_style=_asset("dashboard.css"),
        script=_asset("dashboard.js"),
        allowed="; img-src data:; connect-src 'self'; form-action 'self'",
        overview=overview,
        status=status,
        chosen=chosen,
        link=link,
        rows=rows[:_MAX_ROWS],
        matching=len(rows),
        selected=selected,
        answer=overview.why(selected) if selected else None,
        marked=marked | ({node} if node else set()),
        dense=overview.hosts > _MAX_NAMED_HOSTS,
        legend=[*overview.marks.values(), UNQUEUED, KEPT, FREE, SICK],
        faults=faults,
        shares=_shares,
    )


def _shares(quota: Json) -> tuple[float, float]:
    """Its own use and its borrowing, in percent of its limit."""
    used, borrowed, limit = (parse_amount(quota["resource"], quota[k] or "0") for k in ("used", "borrowed", "limit"))
    whole = max(limit, used, 1)
    return round(100 * (used - borrowed) / whole, 1), round(100 * borrowed / whole, 1)


@cache
def _asset(name: str) -> str:
    return (resources.files("webhook.dashboard") / "assets" / name).read_text("utf-8")
