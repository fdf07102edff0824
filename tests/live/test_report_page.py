"""The HTML report, in a real browser with no network."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.builders import job, node, policy
from tests.support.commands import run
from tests.support.logs import HOUR, START, Run
from webhook.audit import summary

HOSTILE = [
    "<script>alert(1)</script>",
    "</td></tr></table><img src=x onerror=alert(1)>",
    '" onmouseover="alert(1)',
    "</script><!-- {{ 7 * 7 }} &amp;",
    '=HYPERLINK("x")',
]


@pytest.fixture(scope="module")
def browser():
    names = filter(None, (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"))
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, (
        "No browser: install Chromium or Chrome (Debian: apt-get install chromium), or set CHROMIUM to its path."
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a log's report. It must raise no dialog, log no error, and load nothing but itself."""
    events, file = [], tmp_path / "report.html"

    def show(log, **options):
        run("audit", "report", log.save(tmp_path / "log"), "--html", file)
        page = browser.new_page(offline=True, **options)
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", events.append)
        page.on("console", lambda message: events.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
        page.goto(file.as_uri())
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert events == []


def afternoon():
    """Of a quota of 8, 4 are in use for two hours and then all for two."""
    log = Run(policy(8), [node("n1")])
    log.submit(job("early", gpus=4))
    log.now = START + 2 * HOUR
    log.submit(job("late", gpus=4), "bo")
    log.submit(job("over", gpus=4), "bo")
    log.submit(job("huge", gpus=9))
    log.now = START + 4 * HOUR
    log.end("early")
    return log


def visible(page):
    return [each.split()[1] for each in page.locator("#decisions tbody tr:visible td:nth-child(3)").all_inner_texts()]


def test_the_totals_and_the_chart_show_the_log(show):
    page = show(afternoon())
    assert [page.inner_text(f"#{each}") for each in ("admitted", "waited", "refused", "hours")] == [
        "2",
        "0",
        "2",
        "24.0",
    ]
    filled = """([x, share]) => {
        const quota = document.querySelector("path.quota").getBBox(), area = document.querySelector("path.mean");
        const floor = area.getBBox().y + area.getBBox().height;
        return area.isPointInFill(new DOMPoint(quota.width * x, floor - (floor - quota.y) * share));
    }"""
    probes = {(0.45, 0.48): True, (0.45, 0.52): False, (0.55, 0.98): True, (0.55, 1.02): False}
    assert {each: page.evaluate(filled, list(each)) for each in probes} == probes


def test_the_table_filters(show):
    page = show(afternoon())
    assert visible(page) == ["default/huge", "default/over", "default/late", "default/early"]
    page.select_option("#verdict", "deny")
    assert visible(page) == ["default/huge", "default/over"]
    page.fill("#words", "BO quota")
    page.press("#words", "Enter")
    assert (visible(page), page.inner_text("#shown")) == (["default/over"], "1 of 4 shown")
    page.select_option("#reason", "Impossible")
    assert visible(page) == []


def test_hostile_names_stay_text(show):
    log = Run(policy(8), [node("n1")])
    for name in HOSTILE:
        log.submit(job(name, gpus=9), name)
        log.records[-1] |= {"queue": name, "reason": name, "queueUsage": {name: {"used": 1, "quota": 1}}}
    page = show(log)
    assert (page.locator("script").count(), page.locator("img, [onmouseover]").count()) == (1, 0)
    for name in HOSTILE:
        page.select_option("#queue", name)
        cells = page.locator("#decisions tbody tr:visible td").all_inner_texts()
        assert [name in each for each in cells] == [False, True, True, True, True, True]
        assert all(name in page.inner_text(each) for each in ("#queues", "#users", "#reasons", ".charts"))


def test_it_fits_a_phone_reads_without_scripts_and_says_what_it_left_out(show, monkeypatch):
    monkeypatch.setattr(summary, "MAX_ROWS", 1)
    page = show(afternoon(), viewport={"width": 375, "height": 700}, java_script_enabled=False)
    assert visible(page) == ["default/huge", "default/late"]
    assert "For older ones" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
