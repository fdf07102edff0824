"""The lock."""

import threading

from tests.support.builders import policy
from tests.support.leader import Leader
from webhook.sandbox.processes import wait_until
from webhook.state.shared import SharedState


def test_giving_way_lets_in_all_who_wait_and_ends_though_they_keep_coming_back():
    shared, served, stop = SharedState(Leader(policy(8), []).state), set(), threading.Event()

    def keep_coming(number):
        while not stop.is_set():
            with shared.locked():
                stop.wait(0.002)
                served.add(number)

    threads = [threading.Thread(target=keep_coming, args=(number,), daemon=True) for number in range(8)]
    with shared.locked():
        for each in threads:
            each.start()
        wait_until(lambda: len(shared._waiting) == 8, "all to wait")
        (patience := threading.Timer(60, stop.set)).start()
        shared.give_way()
        patience.cancel()
        assert not stop.is_set()
        stop.set()
        assert served == set(range(8))
