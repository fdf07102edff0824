"""The HTML report, in a real browser with no network."""

import contextlib
import re

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.browser import firefox
from tests.support.builders import job, node, policy
from tests.support.commands import run
from tests.support.logs import HOUR, START, Run
from webhook.audit import summary
from webhook.sandbox.processes import wait_until

HOSTILE = [
    "<script>alert(1)</script>",
    "</td></tr></table><img src=x onerror=alert(1)>",
    '" onmouseover="alert(1)',
    "</script><!-- {{ 7 * 7 }} &amp;",
    '=HYPERLINK("x")',
]
# Firefox does not tell its driver what the page's own security policy has blocked.
LOG_VIOLATIONS = "() => addEventListener('securitypolicyviolation', event => console.error(event.blockedURI))"


@pytest.fixture
def show(tmp_path):
    """Opens a log's report. It must raise no dialog, log no error, and load nothing but itself."""
    events, file = [], tmp_path / "report.html"

    def show(log, *, width=1280, scripts=True):
        run("audit", "report", log.save(tmp_path / "log"), "--html", file)
        page = cleanup.enter_context(firefox(tmp_path, scripts=scripts))
        page.browsing_context.set_viewport(page.current_window_handle, {"width": width, "height": 700})
        page.browsing_context.add_event_handler("user_prompt_opened", events.append)
        page.script.add_javascript_error_handler(events.append)
        page.script.add_console_message_handler(lambda message: events.append(message.text))
        page.script.add_preload_script(LOG_VIOLATIONS)
        page.network.add_event_handler("before_request_sent", events.append)
        page.get(file.as_uri())
        # Firefox reports no request for a local file.
        assert find(page, "[src], [srcset], [data], link:not([href^='data:'])") == []
        assert not re.search(
            r"@import|url\(", "".join(each.get_property("textContent") for each in find(page, "style"))
        )
        # Events come in order, so none is still on its way once this one is here.
        cleanup.callback(wait_until, lambda: "end" in events, "the browser's events")
        cleanup.callback(page.execute_script, "console.log('end')")
        return page

    with contextlib.ExitStack() as cleanup:
        yield show
    assert events == ["end"]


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


def find(page, selector):
    return page.find_elements(By.CSS_SELECTOR, selector)


def texts(page, selector):
    return [each.get_property("innerText") for each in find(page, selector) if each.is_displayed()]


def choose(page, menu, option):
    Select(*find(page, menu)).select_by_visible_text(option)


def visible(page):
    return [each.split()[1] for each in texts(page, "#decisions tbody td:nth-child(3)")]


def test_the_totals_and_the_chart_show_the_log(show):
    page = show(afternoon())
    totals = {each: texts(page, f"#{each}") for each in ("admitted", "waited", "refused", "hours")}
    assert totals == {"admitted": ["2"], "waited": ["0"], "refused": ["2"], "hours": ["24.0"]}
    filled = """
        const [x, share] = arguments;
        const quota = document.querySelector("path.quota").getBBox(), area = document.querySelector("path.mean");
        const floor = area.getBBox().y + area.getBBox().height;
        return area.isPointInFill(new DOMPoint(quota.width * x, floor - (floor - quota.y) * share));
    """
    probes = {(0.45, 0.48): True, (0.45, 0.52): False, (0.55, 0.98): True, (0.55, 1.02): False}
    assert {each: page.execute_script(filled, *each) for each in probes} == probes


def test_the_table_filters(show):
    page = show(afternoon())
    assert visible(page) == ["default/huge", "default/over", "default/late", "default/early"]
    choose(page, "#verdict", "deny")
    assert visible(page) == ["default/huge", "default/over"]
    page.find_element(By.ID, "words").send_keys("BO quota", Keys.ENTER)
    assert (visible(page), texts(page, "#shown")) == (["default/over"], ["1 of 4 shown"])
    choose(page, "#reason", "Impossible")
    assert visible(page) == []


def test_hostile_names_stay_text(show):
    log = Run(policy(8), [node("n1")])
    for name in HOSTILE:
        log.submit(job(name, gpus=9), name)
        log.records[-1] |= {"queue": name, "reason": name, "queueUsage": {name: {"used": 1, "quota": 1}}}
    page = show(log)
    assert (len(find(page, "script")), len(find(page, "img, [onmouseover]"))) == (1, 0)
    for name in HOSTILE:
        choose(page, "#queue", name)
        cells = texts(page, "#decisions tbody td")
        assert [name in each for each in cells] == [False, True, True, True, True, True]
        assert all(name in texts(page, each)[0] for each in ("#queues", "#users", "#reasons", ".charts"))


def test_it_fits_a_phone_reads_without_scripts_and_says_what_it_left_out(show, monkeypatch):
    monkeypatch.setattr(summary, "MAX_ROWS", 1)
    page = show(afternoon(), width=375, scripts=False)
    assert visible(page) == ["default/huge", "default/late"]
    assert "For older ones" in texts(page, "main")[0]
    assert page.execute_script("return document.documentElement.scrollWidth") <= 375
