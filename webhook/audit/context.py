"""What a decision saw besides its workload: the `replay` and `queueUsage` parts of a record."""

from webhook.audit.workload_format import RUNTIME_CLASS, WORKLOAD
from webhook.engine.resolving import resolve
from webhook.model.decision import Charge, Decision, QuotaKey, Reason
from webhook.model.instant import format_timestamp
from webhook.model.nodes import read_amounts
from webhook.model.obstacles import (
    BehindInLine,
    FlavorMismatch,
    GuaranteeShortfall,
    KeptFor,
    Objection,
    QuotaShortfall,
    UserShortfall,
)
from webhook.model.quantities import format_amount
from webhook.model.raw import Json, Raw
from webhook.model.workload import Workload
from webhook.policy.compiled import Policy
from webhook.state.cluster import ClusterState

# In a larger cohort, the other queues are logged only when they stand in the way.
MAX_LOGGED_QUEUES = 32


def decision_context(workload: Workload, decision: Decision, state: ClusterState, now: int) -> Json:
    """Copies what the decision saw. Call it under the lock, before assuming; `replay_section` formats it later."""
    names = {each.runtime_class for each in workload.pod_sets}
    names.add(state.policy.behaviour(decision.queue).runtime_class_name or "")
    return {
        "time": now,
        "labels": state.catalog.namespace_labels(workload.namespace),
        "usage": dict(state.usage),
        "credit": state.accounts.credit(workload.identity, workload.uid),
        "runtimes": {name: found for name in names if name and (found := state.catalog.runtime_class(name))},
        "replayable": _follows_from_policy(workload, decision, state),
    }


def replay_section(workload: Workload, decision: Decision, policy: Policy, context: Json, charge: Charge) -> Json:
    if not context.get("replayable"):
        return {}
    queue = policy.queues.get(decision.queue)
    queues = queue.pool.root.queues() if queue else []
    abridged = len(queues) > MAX_LOGGED_QUEUES and decision.reason != Reason.OVER_QUOTA
    usage: Json = {name: {} for name in ([decision.queue] if abridged else queues)}
    usage |= write_charge({key: amount for key, amount in context["usage"].items() if key.queue in usage})
    section = {
        "decidedAt": format_timestamp(context["time"]),
        "workload": WORKLOAD.write(workload),
        "namespaceLabels": context["labels"],
        "runtimeClasses": {name: RUNTIME_CLASS.write(each) for name, each in context["runtimes"].items()},
        "usage": usage,
        "usageAbridged": abridged,
        "credit": write_charge(context["credit"]),
        "charge": write_charge(charge),
        "behindInLine": any(isinstance(each, BehindInLine) for each in decision.obstacles),
        "noNodes": _without_nodes(workload, decision),
    }
    return {name: value for name, value in section.items() if value}


def queue_usage(policy: Policy, queue_name: str, usage: Charge, added: Charge) -> Json:
    """Use, quota and borrowing of each accelerator of the queue, each summed over its flavors."""
    queue = policy.queues.get(queue_name)
    if queue is None:
        return {}
    found: Json = {}
    for (flavor, resource), quota in queue.pool.quotas.items():
        if policy.is_accelerator(resource):
            key = QuotaKey(queue_name, flavor, resource)
            used = usage.get(key, 0) + added.get(key, 0)
            entry = found.setdefault(resource, {"used": 0, "quota": 0, "borrowed": 0})
            entry["used"] += used
            entry["quota"] += quota.nominal
            entry["borrowed"] += max(0, used - quota.nominal)
            if used > quota.nominal:
                entry.setdefault("borrowedByFlavor", {})[flavor] = used - quota.nominal
    return found


def write_charge(charge: Charge) -> Json:
    nested: Json = {}
    for (queue, flavor, resource), amount in charge.items():
        nested.setdefault(queue, {}).setdefault(flavor, {})[resource] = format_amount(resource, amount)
    return nested


def read_charge(raw: Raw) -> dict[QuotaKey, int]:
    return {
        QuotaKey(queue, flavor, resource): amount
        for queue in raw.data
        for flavor in raw.at(queue).data
        for resource, amount in read_amounts(raw.at(queue, flavor)).items()
    }


def _follows_from_policy(workload: Workload, decision: Decision, state: ClusterState) -> bool:
    """Whether replay can make the decision again.

    Not so for a pod that its Job pays for, a tampered update, an outage, or what turned on who else ran or waited,
    or on claims of no fixed size.
    """
    owner = state.owner_of(workload.namespace, workload.owner.uid) if workload.owner else None
    if owner and owner.stamp:
        return False
    if any(
        each.demand and (each.demand.varies or each.demand.missing or each.demand.unknown_classes)
        for each in workload.pod_sets
    ):
        return False
    if decision.reason != Reason.NO_ROOM and any(isinstance(each, GuaranteeShortfall) for each in decision.obstacles):
        # It depends on quota and on the size of the cluster at once.
        return False
    about_others = (isinstance(e, UserShortfall) or (isinstance(e, KeptFor) and e.decisive) for e in decision.obstacles)
    if decision.reason == Reason.PREEMPTING or any(about_others):
        return False
    if not any(isinstance(each, Objection) for each in decision.obstacles):
        return True
    screened = resolve(workload, state)
    return isinstance(screened, Decision) and screened.reason == decision.reason


def _without_nodes(workload: Workload, decision: Decision) -> list[Json]:
    """Flavors that were ruled out by nodes or volumes, which replay cannot look at again."""
    if decision.reason == Reason.NO_ROOM:
        return []
    has_volumes = any(each.volume_claims for each in workload.pod_sets)
    return [
        {"flavor": flavor, "podSet": getattr(each, "pod_set", "")}
        for each in decision.obstacles
        if (flavor := getattr(each, "flavor", None)) is not None
        and not isinstance(each, QuotaShortfall)
        and (has_volumes or not isinstance(each, FlavorMismatch))
    ]
