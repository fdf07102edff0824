"""A Job that is planned again: its way back into line, and when it may leave that."""

import time
from datetime import datetime

from webhook.controller.writer import new_id
from webhook.engine.decide import fit_now
from webhook.engine.flavor_assigner import Failure, ResolvedWorkload
from webhook.engine.quota import Ledger
from webhook.engine.slots import is_lost
from webhook.model.decision import Assignment
from webhook.model.raw import Raw
from webhook.model.stamp import Stamp, State
from webhook.model.text import counted
from webhook.state.cluster import ClusterState
from webhook.state.records import JobRecord, PodRecord

_MAX_AVOIDED = 16
_LONGEST_BACKOFF_SECONDS = 300
# A plan that held this long was sound, so its failure starts the backoff afresh.
_SOUND_SECONDS = 600


def waiting_again(job: Raw, stamp: Stamp, failed_nodes: list[str], priority: int) -> Stamp:
    """At the head of its priority, since it has waited its turn once already."""
    replans = 0 if _seconds_running(job) > _SOUND_SECONDS else stamp.replans
    backoff = min(2 ** min(replans, 16) - 1, _LONGEST_BACKOFF_SECONDS)
    return Stamp(
        id=new_id(),
        state=State.WAITING,
        queue=stamp.queue,
        added=stamp.added,
        priority=priority,
        replans=replans + 1,
        not_before=time.time_ns() // 1000 + backoff * 10**6,
        avoid=tuple(dict.fromkeys((*failed_nodes, *stamp.avoid)))[:_MAX_AVOIDED],
    )


def _seconds_running(job: Raw) -> float:
    """The Job controller sets startTime anew at each resume."""
    try:
        return time.time() - datetime.fromisoformat(job.at("status").text("startTime")).timestamp()
    except ValueError:
        return 0.0


def fit_avoiding(
    resolved: ResolvedWorkload, ledger: Ledger, state: ClusterState, avoid: tuple[str, ...]
) -> tuple[Assignment, ...] | Failure:
    """When it cannot stay off every node that failed it, it goes back to those that did so longest ago."""
    while True:
        result = fit_now(resolved, ledger, state, avoid)
        if isinstance(result, Failure) or len(avoid) < 2 or all(each.nodes.keys().isdisjoint(avoid) for each in result):
            return result
        avoid = avoid[: len(avoid) // 2]


def restart_obstacle(record: PodRecord | JobRecord, stamp: Stamp, state: ClusterState) -> str:
    """What it must wait for apart from quota and room, as the rest of a sentence; empty when nothing."""
    if not stamp.replans:
        return ""
    if children := state.accounts.child_usage.get(record.uid):
        left = sum(children.pods.values())
        if isinstance(record, JobRecord) and len(record.counts) == 1:
            # Those on lost nodes may never go, and their replacements can start beside them.
            leaving = (each for by_slot in children.leaving.values() for each in by_slot.items())
            left -= sum(pods for (_, node), pods in leaving if is_lost(node, state.nodes))
        if left:
            return f"is planned again once its old pods have gone ({counted(left, 'pod')} left)"
    if (seconds := stamp.not_before / 10**6 - time.time()) > 0:
        return f"has had {counted(stamp.replans, 'plan')} fail, and gets its next in {seconds:.0f} s"
    return ""
