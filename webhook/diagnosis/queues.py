"""Each queue's use of its quota, and who holds it."""

from collections import Counter
from collections.abc import Iterable

from webhook.diagnosis.answers import timestamp_of
from webhook.diagnosis.in_flight import assume_in_flight
from webhook.diagnosis.privacy import OTHERS, is_visible, visible_titles
from webhook.diagnosis.survey import Survey
from webhook.engine.others import Nominee
from webhook.engine.quota import Ledger
from webhook.explain.nominations import GROUNDS, describe_kept
from webhook.model.decision import QuotaKey, by_resource
from webhook.model.quantities import LARGEST_AMOUNT, accumulate, format_amount, format_resources, total
from webhook.model.raw import Json
from webhook.model.workload import Identity
from webhook.policy.compiled import Pair, Queue, Quota
from webhook.state.cluster import ClusterState
from webhook.state.snapshot import Snapshot
from webhook.workloads.kinds import title_of

_MAX_WAITERS = 1000
# One of its objects, its submitter and its charge.
_Held = tuple[Identity | None, str, dict[QuotaKey, int]]


def queue_records(survey: Survey) -> list[Json]:
    """Adds the creates in flight to the survey's state. For a confined survey, only its namespace's queues."""
    state = survey.state
    queues = [(name, queue) for name, queue in sorted(state.policy.queues.items()) if _serves(survey, queue)]
    lines = state.pending.queues()
    held = {name: _by_submitter(survey, queue) for name, queue in queues}
    stored = {
        name: {pair: quota_record(state, queue, pair) for pair in pairs_of(state, queue)} for name, queue in queues
    }
    before = Ledger(dict(state.usage))
    in_flight, after = assume_in_flight(survey), Ledger(state.usage)
    nominees = Snapshot(state).others.nominees
    flying: dict[str, set[Identity]] = {}
    for each in in_flight or ():
        flying.setdefault(each.stamp.queue, set()).add(each.identity)

    def quota(queue: Queue, pair: Pair) -> Json:
        unstored = after.used(queue.pool, pair) - before.used(queue.pool, pair)
        return stored[queue.name][pair] | {
            "available": bounded(pair[1], after.available(queue, pair)),
            "inFlight": None if in_flight is None else format_amount(pair[1], unstored),
        }

    return [
        {
            "queue": name,
            "cohort": queue.pool.parent.name if queue.pool.parent else None,
            "stopped": queue.stop_policy != "None",
            "waiting": len(lines.get(name, ())),
            "line": visible_titles(survey, lines.get(name, ())),
            "inFlight": None if in_flight is None else sorted(visible_titles(survey, list(flying.get(name, ())))),
            "kept": [_kept_record(each) for each in nominees if each.queue == name],
            "quotas": [quota(queue, pair) for pair in stored[name]],
            "bySubmitter": held[name],
            **({"waiters": _waiter_records(survey, name)} if survey.confined_to else {}),
        }
        for name, queue in queues
    ]


def _serves(survey: Survey, queue: Queue) -> bool:
    own = survey.policy.local_queues.get(survey.confined_to, {}).values()
    return not survey.confined_to or queue.serves_all_namespaces or any(each.queue == queue.name for each in own)


def _waiter_records(survey: Survey, queue: str) -> list[Json]:
    line = [
        (position, each)
        for position, each in enumerate(survey.state.pending.line(queue), 1)
        if is_visible(survey, each.identity.namespace)
    ]
    if line:
        survey.forecast = survey.estimates()
    return [
        {
            "workload": title_of(each.identity),
            "position": position,
            "submitter": each.stamp.submitter or None,
            "estimatedStart": timestamp_of((survey.forecast or {}).get(each.identity, 0)),
        }
        for position, each in line[:_MAX_WAITERS]
    ]


def _by_submitter(survey: Survey, queue: Queue) -> list[Json]:
    """Its accelerators, largest holder first."""
    state, amounts, workloads = survey.state, Counter[tuple[str, str, str]](), Counter[tuple[str, str, str]]()
    for running in state.running().in_queue(queue.name):
        submitter = running.submitter if is_visible(survey, running.identity.namespace) else OTHERS
        for key, amount in running.usage.items():
            if key.queue == queue.name and state.policy.is_accelerator(key.resource):
                amounts[row := (submitter, key.flavor, key.resource)] += amount
                workloads[row] += 1
    return [
        {
            "submitter": row[0] or None,
            "flavor": row[1],
            "resource": row[2],
            "amount": format_amount(row[2], amount),
            "workloads": workloads[row],
        }
        for row, amount in sorted(amounts.items(), key=lambda each: (-each[1], each[0]))
    ]


def _kept_record(nominee: Nominee) -> Json:
    nomination = nominee.nomination
    return {
        "workload": nominee.title,
        "nomination": nomination.kind.value,
        "charge": format_resources(by_resource(nominee.charge)),
        "nodes": total(each.nodes for each in nomination.assignments),
        "victims": [title_of(each.identity) for each in nomination.victims],
        "message": f"{describe_kept(nomination)} for {nominee.title}, {GROUNDS[nomination.kind]}",
    }


def pairs_of(state: ClusterState, queue: Queue) -> list[Pair]:
    """Those that it has quota for, or that its work still uses. Accelerators first."""
    used = sorted(
        {key[1:] for each in state.workloads.in_queue(queue.name) for key in each.usage if key.queue == queue.name}
    )
    return sorted(dict.fromkeys((*queue.pool.quotas, *used)), key=lambda pair: not state.policy.is_accelerator(pair[1]))


def quota_record(state: ClusterState, queue: Queue, pair: Pair) -> Json:
    ledger, nominal = Ledger(state.usage), queue.pool.quotas.get(pair, Quota()).nominal
    used = ledger.used(queue.pool, pair)
    amounts = {
        "used": used,
        "nominal": nominal,
        "borrowed": max(0, used - nominal) if queue.pool.parent else 0,
        "limit": Ledger().available(queue, pair),
        "available": ledger.available(queue, pair),
    }
    return {
        "flavor": pair[0],
        "resource": pair[1],
        **{key: bounded(pair[1], each) for key, each in amounts.items()},
    }


def bounded(resource: str, amount: int) -> str | None:
    """The amount as text; None for no limit, as in a Volcano Queue without a capability."""
    return None if amount > LARGEST_AMOUNT // 2 else format_amount(resource, amount)


def holders(survey: Survey, queue: Queue, pairs: Iterable[Pair]) -> list[Json]:
    """Who uses this quota: the queue's own work, largest first, and then that of the queues which borrow it."""
    state, ledger = survey.state, Ledger(survey.state.usage)
    wanted = {
        QuotaKey(name, *pair)
        for pair in pairs
        for name in queue.pool.root.queues()
        if name == queue.name or ledger.used(pool := state.policy.queues[name].pool, pair) > pool.total.get(pair, 0)
    }
    found = [
        (key, amount, title, identity, submitter)
        for title, (identity, submitter, charge) in _charges(survey, {key.queue for key in wanted}).items()
        for key, amount in charge.items()
        if key in wanted
    ]
    found.sort(key=lambda each: (each[0].queue != queue.name, each[0].resource, -each[1], each[2]))
    return [
        {
            "workload": title,
            **key._asdict(),
            "amount": format_amount(key.resource, amount),
            "ageSeconds": survey.age(identity) if identity else None,
            "submitter": submitter or None,
        }
        for key, amount, title, identity, submitter in found
    ]


def _charges(survey: Survey, queues: set[str]) -> dict[str, _Held]:
    """The charges of these queues' workloads, by title. Pods without a job object count under their owner."""
    state, charges = survey.state, dict[str, _Held]()
    for info in dict.fromkeys(each for name in sorted(queues) for each in state.workloads.in_queue(name)):
        first, submitter = info.identity or next(iter(info.pods), None), info.seniority.submitter
        if not (first and is_visible(survey, first.namespace)):
            accumulate(charges.setdefault(OTHERS, (None, "", {}))[2], info.usage)
        elif state.job(info.uid) or not info.pods:
            accumulate(charges.setdefault(title_of(first), (first, submitter, {}))[2], info.usage)
        else:
            for pod, usage in ((state.pods[key], usage) for key, usage in info.pods.items() if key in state.pods):
                owner = pod.owner
                title = f"{owner.kind} {first.namespace}/{owner.name}" if owner else title_of(pod.identity)
                accumulate(charges.setdefault(title, (pod.identity, submitter, {}))[2], usage.charge or {})
    return charges
