"""Forgetting assumed workloads whose object never came."""

from dataclasses import replace

from webhook.admission.assumptions import Assumptions
from webhook.model.raw import Raw
from webhook.state.assumed import COMMITTED_SECONDS, TENTATIVE_SECONDS, Assumed
from webhook.state.leadership import Unavailable
from webhook.state.records import JobRecord, PodRecord
from webhook.state.stale import stale_kinds

_LOOK_AGAIN_SECONDS = 5.0
# In a burst, each create's /validate waits behind the others. If it lapsed, a later one could take its node.
_BACKLOG_SECONDS = 0.1


def expire_assumed(assumptions: Assumptions) -> None:
    now = assumptions.clock.monotonic()
    with assumptions.as_leader() as state:
        tentative = [each for each in state.assumed.values() if not each.committed]
        grace = min(len(tentative) * _BACKLOG_SECONDS, COMMITTED_SECONDS - TENTATIVE_SECONDS)
        for each in tentative:
            if each.deadline <= now and not each.grace:
                state.assume(replace(each, grace=grace))
        due = [each for each in state.assumed.values() if each.deadline + (0 if each.committed else each.grace) <= now]
        stale = set(stale_kinds(state))
    for assumed in sorted(due, key=lambda each: each.committed):
        stored = assumed.committed and (assumed.identity.resource in stale or _may_be_stored(assumed, assumptions))
        with assumptions.as_leader() as state:
            if state.assumed.get(assumed.id) is not assumed:
                continue
            if stored:
                # Only the watch may end it, or the object would go uncounted until the watch catches up.
                state.assume(replace(assumed, deadline=now + _LOOK_AGAIN_SECONDS))
            else:
                state.forget(assumed.id)


def _may_be_stored(assumed: Assumed, assumptions: Assumptions) -> bool:
    try:
        obj = assumptions.leadership.fetch(assumed.identity) if assumed.identity.name else None
    except Unavailable:
        # The others are still looked up.
        return True
    kind = assumptions.shared.watched.get(assumed.identity.resource)
    record = kind.read(Raw(obj)) if kind and obj else None
    return isinstance(record, PodRecord | JobRecord) and assumed.shown_by(record)
