"""The report as one HTML file that loads nothing else."""

import base64
import hashlib
from functools import cache
from importlib import resources

import jinja2

from webhook.audit import charts
from webhook.audit.summary import MAX_ROWS, Summary
from webhook.model.raw import Json
from webhook.model.spans import format_span

_MAX_CHARTS = 60


def render(template: str, *, more_style: str = "", script: str = "", allowed: str = "", **values: object) -> str:
    """A page in the report's style. The template may extend page.html and import from chart.html."""
    style = _asset("report.css") + more_style
    # Were escaping ever to fail, the browser would still run and load nothing but these two.
    own = f"style-src {_digest(style)}; script-src {_digest(script)}"
    security = f"default-src 'none'; base-uri 'none'; {own}{allowed}"
    return _compiled(template).render(values, style=style, script=script, security=security)


@cache
def _compiled(template: str) -> jinja2.Template:
    loader = jinja2.FunctionLoader(_asset)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"span": format_span, "number": "{:,}".format, "hours": format_hours}
    environment.globals |= {"width": charts.WIDTH, "height": charts.HEIGHT}
    return environment.from_string(template)


def render_page(report: Json, summary: Summary, remarks: list[str]) -> str:
    used = [(queue["queue"] or "", each) for queue in report["queues"] for each in queue["accelerators"]]
    busiest = sorted(used, key=lambda pair: -pair[1]["hours"])[:_MAX_CHARTS]
    return render(
        _asset("report.html"),
        script=_asset("report.js"),
        report=report,
        remarks=remarks,
        usage=[
            (queue, each, charts.chart_of(summary.series[queue, each["resource"]], summary.start, summary.end))
            for queue, each in busiest
        ],
        charts_left_out=len(used) - len(busiest),
        hours=sum(each["hours"] for _, each in used),
        rows=summary.rows(),
        most_rows=MAX_ROWS,
    )


def format_hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 or not hours else f"{hours:.1f}" if hours >= 1 else f"{hours:.3f}"


def _asset(name: str) -> str:
    return (resources.files("webhook.audit") / "assets" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
