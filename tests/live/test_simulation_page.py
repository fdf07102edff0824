"""The page of `simulate`, in a real browser with no network."""

import pytest

from tests.support.builders import node, policy, queue
from tests.support.commands import run, save
from tests.support.pages import HOSTILE, find, opening_pages, texts
from tests.support.traces import HOUR, as_csv, row

# The owner comes for half of the cluster an hour after a guest has borrowed it all.
ROWS = [row("guest", "guest", 0, 3 * HOUR, pods=2), row("mine", "owner", HOUR, HOUR)]


@pytest.fixture
def show(tmp_path):
    def lending(name, enabled):
        owner = queue("owner", 16, cohortName="all", preemption={"reclaimWithinCohort": "Any"})
        queues = [*owner, *queue("guest", 0, cohortName="all")]
        documents = policy(queues=queues, preemption={"enabled": enabled}, defaults={"overQuota": "Wait"})
        return save(tmp_path / name / "p.yaml", documents).parent

    def show(rows, second="reclaim", **window):
        cluster, file = save(tmp_path / "c.yaml", [node("n1"), node("n2")]), tmp_path / "page.html"
        flags = ("--policy", lending("today", False), lending(second, True), "--cluster", cluster, "--html", file)
        run("simulate", *flags, "--trace=-", stdin=as_csv(rows))
        return open_page(file, **window)

    with opening_pages(tmp_path) as open_page:
        yield show


def test_the_totals_the_bars_and_the_plots_show_the_schedule(show):
    page = show(ROWS)
    totals = {name: rest for name, *rest in (each.split("\t") for each in texts(page, "#totals tbody tr"))}
    assert texts(page, "#totals th") == ["today", "reclaim"]
    assert (totals["Owed"], totals["Evictions"]) == (["2.00 h", "0.00 h"], ["0", "1"])
    # By queue and then by policy: the guest's two delays, and the owner's.
    widths = [each.rect["width"] for each in find(page, ".bars rect")[:4]]
    assert [round(each / max(widths), 2) for each in widths] == [0, 1, 1, 0]
    filled = """
        const [plot, hour, share] = arguments, area = plot.querySelector("path.mean");
        const all = plot.querySelector("path.quota").getBBox(), floor = area.getBBox().y + area.getBBox().height;
        return area.isPointInFill(new DOMPoint(all.width * hour / 5, floor - (floor - all.y) * share));
    """
    probes = [(1.5, 0.9), (1.5, 0.4), (3.5, 0.9), (4.5, 0.1)]
    assert [[page.execute_script(filled, plot, *each) for each in probes] for plot in find(page, "#in-use svg")] == [
        [True, True, False, False],
        [False, True, True, True],
    ]


def test_hostile_names_stay_text_and_it_fits_a_phone(show):
    page = show([*ROWS, *(row(name, name) for name in HOSTILE)], "<img src=x onerror=alert(1)>", width=375)
    assert find(page, "script, img, [onmouseover]") == []
    assert texts(page, "#totals th")[1] == "<img src=x onerror=alert(1)>"
    assert texts(page, ".not-run td.name")[: len(HOSTILE)] == [f"default/{name}" for name in HOSTILE]
    assert page.execute_script("return document.documentElement.scrollWidth") <= 375
