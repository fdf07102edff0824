"""The HTML report, in a real browser with no network."""

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.builders import job, node, policy
from tests.support.commands import run
from tests.support.logs import HOUR, START, Run
from tests.support.pages import HOSTILE, find, opening_pages, texts
from webhook.audit import summary


@pytest.fixture
def show(tmp_path):
    with opening_pages(tmp_path) as open_page:

        def show(log, **window):
            run("audit", "report", log.save(tmp_path / "log"), "--html", tmp_path / "report.html")
            return open_page(tmp_path / "report.html", **window)

        yield show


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
