"""The one shape of a decision, for `check -o json` and for the log. docs/audit.md describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webhook.audit.context import queue_usage, replay_section
from webhook.engine.others import Running
from webhook.engine.quota import charge_of
from webhook.explain.decisions import describe
from webhook.model.decision import Charge, Decision, Reason, Verdict, by_resource
from webhook.model.instant import MICROSECONDS, format_timestamp
from webhook.model.quantities import PODS, excess, format_resources, total
from webhook.model.raw import Json
from webhook.model.workload import Identity, Owner, PodSet, Workload
from webhook.policy.compiled import Policy
from webhook.scheduler.actions import Evict
from webhook.state.releases import Release
from webhook.workloads.kinds import kind_of, title_of

SCHEMA_VERSION = 1


@dataclass(frozen=True, slots=True)
class RequestInfo:
    """What the log knows about a decision and `check` does not."""

    user: str
    operation: str
    dry_run: bool = False
    # False when the mode let through what the verdict would have stopped or changed.
    enforced: bool = True
    decision_id: str = ""
    latency_seconds: float = 0.0
    patch: list[Json] = field(default_factory=list)
    context: Json = field(default_factory=dict)


def decision_record(workload: Workload, decision: Decision, policy: Policy) -> Json:
    return {
        "schemaVersion": SCHEMA_VERSION,
        "kind": workload.kind,
        "namespace": workload.namespace,
        "name": workload.identity.shown_name or workload.generate_name,
        **_owned_by(workload.top_owner),
        "verdict": decision.verdict.value,
        "reason": decision.reason.value,
        "message": describe(workload, decision),
        "warnings": list(decision.warnings),
        "queue": decision.queue or None,
        "charge": _formatted(charge_of(policy, decision.queue, decision.assignments)),
        "podSets": [_pod_set(each, decision, partly=bool(workload.min_count)) for each in workload.pod_sets],
        "submitter": workload.submitter or None,
        "victims": [
            {**_reference(each.identity), "queue": each.queue, "reason": each.reason.value}
            for each in (decision.nomination.victims if decision.nomination else ())
        ],
    }


def logged_decision(
    workload: Workload, decision: Decision, policy: Policy, request_info: RequestInfo, now: int
) -> Json:
    context, charge = request_info.context, charge_of(policy, decision.queue, decision.assignments)
    added = {} if request_info.dry_run else excess(charge, context.get("credit", {}))
    return {
        "event": "decision",
        "time": format_timestamp(now),
        **decision_record(workload, decision, policy),
        "uid": workload.uid,
        "user": request_info.user,
        "operation": request_info.operation,
        "dryRun": request_info.dry_run,
        "mode": policy.mode(workload.namespace),
        "enforced": request_info.enforced,
        "policyRevision": policy.revision,
        "latencyMs": round(request_info.latency_seconds * 1000, 2),
        "claim": request_info.decision_id,
        "patch": request_info.patch,
        "queueUsage": queue_usage(policy, decision.queue, context["usage"], added) if context else {},
        "replay": replay_section(workload, decision, policy, context, charge),
    }


def logged_release(release: Release, policy: Policy, usage: Charge, now: int) -> Json:
    """The record of a release. `usage` is every queue's, now that this charge has ended."""
    happened = f"no longer counts against queue {release.queue}"
    return {
        **_about("release", release.identity, Reason.RELEASED.value, happened, release.queue, now),
        "uid": release.uid,
        **_owned_by(release.top_owner),
        "submitter": release.submitter or None,
        "released": _formatted(release.charge),
        "queueUsage": queue_usage(policy, release.queue, usage, {}),
        "policyRevision": policy.revision,
    }


def logged_updates(policy: Policy, now: int) -> Json:
    """A record to carry `usageUpdates`, when no other comes."""
    return {
        **_about("usage", Identity("", "", ""), Reason.RELEASED.value, "", "", now),
        "message": "The charge of some running work has changed.",
        "queue": None,
        "uid": "",
        "queueUsage": {},
        "policyRevision": policy.revision,
    }


def logged_eviction(evict: Evict, running: Running, policy: Policy, now: int) -> Json:
    by = evict.preemptor
    return {
        **_about("eviction", evict.identity, evict.reason.value, f"is evicted {evict.cause}", running.queue, now),
        "uid": evict.uid,
        **_owned_by(running.top_owner),
        "submitter": running.submitter or None,
        "evicted": _formatted(running.usage),
        "ranSeconds": max(0, now - running.admitted_at) // MICROSECONDS if running.admitted_at else None,
        "preemptor": {**_reference(by.identity), "uid": by.uid, "queue": by.queue} if by else None,
        "policyRevision": policy.revision,
    }


def _about(event: str, identity: Identity, reason: str, happened: str, queue: str, now: int) -> Json:
    """The fields of a decision, for a record that is none."""
    return {
        "event": event,
        "time": format_timestamp(now),
        "schemaVersion": SCHEMA_VERSION,
        **_reference(identity),
        "verdict": Verdict.SKIP.value,
        "reason": reason,
        "message": f"{title_of(identity)} {happened}.",
        "warnings": [],
        "queue": queue,
        "charge": {},
        "podSets": [],
    }


def _reference(identity: Identity) -> Json:
    return {"kind": kind_of(identity), "namespace": identity.namespace, "name": identity.shown_name}


def _owned_by(owner: Owner | None) -> Json:
    return {"owner": {"kind": owner.kind, "name": owner.name}} if owner else {}


def _formatted(charge: Charge) -> dict[str, str]:
    return format_resources(by_resource(charge))


def _pod_set(pod_set: PodSet, decision: Decision, *, partly: bool) -> Json:
    parts = [each for each in decision.assignments if each.name == pod_set.name]
    assignment = parts[0] if parts else None
    requests = (assignment or pod_set).requests
    return {
        "name": pod_set.name,
        "count": sum(each.count for each in parts) if parts and partly else pod_set.count,
        **_place(assignment.flavors if assignment else (), total(each.nodes for each in parts)),
        "requests": format_resources({name: amount for name, amount in requests.items() if name != PODS}),
        **(
            {"byFlavor": [{"count": each.count, **_place(each.flavors, each.nodes)} for each in parts]}
            if parts[1:]
            else {}
        ),
    }


def _place(flavors: tuple[str, ...], nodes: Mapping[str, int]) -> Json:
    return {"flavor": flavors[0] if flavors else None, "flavors": list(flavors), "nodes": dict(nodes)}
