"""The controller lets go of the lock between a cycle's long steps."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.builders import job, node, policy
from tests.support.leader import Leader
from tests.support.waiting import WAIT
from webhook.controller.loop import Controller


@pytest.mark.parametrize(
    ("loses_the_lease", "expected"), [(False, ["pause", "Admit", "pause"]), (True, ["pause"])], ids=["kept", "lost"]
)
def test_actions_are_begun_before_a_pause_and_none_after_the_lease_is_lost(loses_the_lease, expected):
    leader, seen = Leader(policy(8, defaults=WAIT), [node("n1")]), []
    for name in ("first", "second"):
        leader.submit(job(name, 1, 8))
    leader.remove("first")
    assumptions = replace(
        leader.assumptions,
        leadership=SimpleNamespace(term=lambda: len(seen) * loses_the_lease),
        # Every step is long.
        clock=replace(leader.clock, monotonic=itertools.count().__next__),
    )
    assumptions.shared.give_way = lambda: seen.append("pause")
    controller = Controller(None, assumptions, None, None)
    controller._executor = SimpleNamespace(execute=lambda action, state: seen.append(type(action).__name__))
    controller._run_cycle()
    assert [name for name, _ in itertools.groupby(seen)] == expected
    assert seen.count("Admit") == expected.count("Admit")
