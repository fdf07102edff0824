"""How long creates are held up by the loss of the leader, and quota by a create that stored nothing."""

import signal
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.builders import node, pod, policy
from tests.support.lab import Lab
from tests.support.sibling import LABEL, add_sibling
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.processes import wait_until


def _seconds_without_decisions(lab: Lab, number: signal.Signals) -> float:
    leader = lab.leader()
    # A Service stops sending to a pod that is gone.
    lab.service.ports.remove(leader.port)
    leader.signal_group(number)
    started = time.monotonic()
    # Side by side, since a call on a connection to a paused leader waits out the webhook's whole timeout.
    with ThreadPoolExecutor(64) as pool:
        calls = []

        def one_has_passed() -> bool:
            calls.append(pool.submit(lab.post, pod("after-")))
            return any(each.done() and isinstance(each.result(), dict) for each in calls)

        wait_until(one_has_passed, "a create to pass", pause=0.1)
        seconds = time.monotonic() - started
        leader.kill()
    lab.service.ports.append(lab.add_replica().port)
    return seconds


def failover(rounds: int) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="gpuwarden-bench-") as folder, ControlPlane(Path(folder)) as plane:
        lab = Lab(plane, Path(folder))
        try:
            lab.start(policy(1000), [node("n0", 1000, resources={"pods": "1000"})], replicas=2)
            for number, target in ((signal.SIGKILL, 10), (signal.SIGSTOP, None)):
                samples = [_seconds_without_decisions(lab, number) for _ in range(rounds)]
                name, detail = f"Next create after {number.name}", f"median of {rounds}; worst {max(samples):.1f} s"
                yield Figure(name, statistics.median(samples), " s", at_most=target, detail=detail)
            add_sibling(lab, "validating", lambda _: "rejected")
            lab.post(pod("rejected", 600, labels={LABEL: "yes"}))
            started = time.monotonic()
            lab.wait_fits(pod("next", 600))
            yield Figure("A rejected create is forgotten", time.monotonic() - started, " s", at_most=40)
        finally:
            lab.close()
