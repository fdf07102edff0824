"""What a create waits, and whether the Lease moves, while two real replicas work through a long line.

It begins once both are ready, and so after the first pass. `lock` includes that.
"""

import statistics
import time
from collections.abc import Iterator

import click

from benchmarks.crowds import Crowd, changing_node, crowds
from benchmarks.figures import Figure, percentile
from benchmarks.rig import fresh_rig, review_of_create
from tests.support.builders import pod
from tests.support.lab import LEASE
from webhook.kube.api import MERGE_PATCH
from webhook.sandbox.processes import wait_until
from webhook.sandbox.replicas import LocalReplica, register

_SECONDS, _CREATES_PER_SECOND = 20, 100


def stalls() -> Iterator[Figure]:
    return map(_beside, crowds(int(time.time())))


def _beside(crowd: Crowd) -> Figure:
    with fresh_rig(0) as rig:
        rig.stop_controllers()
        rig.create_all([*crowd.cluster, changing_node(0), *crowd.waiters])
        leader = rig.start_gpuwarden(policy=crowd.policy)
        holder = wait_until(lambda: (rig.api.find(LEASE) or {}).get("spec", {}).get("holderIdentity"), "a leader", 120)
        rig.start_gpuwarden(policy=crowd.policy).wait_ready()
        register(rig.plane, leader)
        samples = []
        for second in range(_SECONDS):
            labels = {"metadata": {"labels": changing_node(second)["metadata"]["labels"]}}
            rig.api.request("PATCH", "/api/v1/nodes/changing", labels, content_type=MERGE_PATCH)
            for _ in range(_CREATES_PER_SECOND):
                time.sleep(1 / _CREATES_PER_SECOND)
                samples.append(_milliseconds_to_refuse(leader))
        if rig.api.get(LEASE)["spec"]["holderIdentity"] != holder or "no longer holding" in leader.log.read_text():
            raise click.ClickException(f"the Lease moved, beside {crowd.name}")
    late = sum(each > 100 for each in samples)
    detail = (
        f"p50 {statistics.median(samples):.0f} ms, p99 {percentile(samples, 99):.0f} ms; "
        f"{late} of {len(samples)} took over 100 ms; the Lease stayed"
    )
    return Figure(f"Slowest create: {crowd.name}", max(samples), " ms", at_most=100, detail=detail)


def _milliseconds_to_refuse(replica: LocalReplica) -> float:
    """A pod of no known queue needs the lock, and hardly any work of its own."""
    body = review_of_create(pod("probe-", queue="no-such-queue"), dry_run=True)
    started = time.monotonic()
    message = replica.http.request("POST", f"{replica.url}/mutate", json=body).json()["response"]["status"]["message"]
    if not message.startswith("[NoQueue]"):
        raise click.ClickException(message)
    return (time.monotonic() - started) * 1000
