"""What `why` says, and the advice that it draws from nodes and obstacles."""

from dataclasses import dataclass, field

from webhook.diagnosis.nodes import Fit
from webhook.engine.filters import Check
from webhook.explain.amounts import amount_of
from webhook.model import keys
from webhook.model.instant import format_timestamp
from webhook.model.obstacles import BehindInLine, KeptFor, Obstacle, QuotaShortfall, RoomShortfall, UserShortfall
from webhook.model.pod_rules import Rule
from webhook.model.raw import Json
from webhook.model.workload import Identity
from webhook.workloads.kinds import kind_of

# The states in which nothing is wrong.
SETTLED = ("running", "finished")
_RULE_ADVICE = {
    Rule.REPELLED: "Change the labels that other pods' anti-affinity selects, or wait for those pods to end.",
    Rule.AFFINITY: "Start the pods that its pod affinity names, or make room beside them.",
    Rule.VOLUMES: "Check that its claims exist, and that a free volume suits each: kubectl get pv,pvc",
}


@dataclass(slots=True)
class Answer:
    identity: Identity
    # waiting, gated, suspended, pending, starting, podless, unreachable, terminating, running or finished.
    state: str
    summary: str
    reason: str = ""
    details: list[str] = field(default_factory=list)
    queue: str = ""
    position: int = 0
    ahead: list[str] = field(default_factory=list)
    quota: list[Json] = field(default_factory=list)
    holders: list[Json] = field(default_factory=list)
    nodes: list[Json] = field(default_factory=list)
    nearest: Fit | None = None
    advice: list[str] = field(default_factory=list)
    # Unix microseconds; 0 where they are not known.
    latest_start: int = 0
    estimated_start: int = 0

    def to_json(self) -> Json:
        return {
            "kind": kind_of(self.identity),
            "namespace": self.identity.namespace,
            "name": self.identity.shown_name,
            "state": self.state,
            "reason": self.reason or None,
            "summary": self.summary,
            "details": self.details,
            "queue": self.queue or None,
            "position": self.position or None,
            "ahead": self.ahead,
            "latestStart": timestamp_of(self.latest_start),
            "estimatedStart": timestamp_of(self.estimated_start),
            "quota": self.quota,
            "holders": self.holders,
            "nodes": self.nodes,
            "nearestMiss": {"node": self.nearest.node.name, "message": str(self.nearest)} if self.nearest else None,
            "advice": list(dict.fromkeys(self.advice)),
        }


def timestamp_of(moment: int) -> str | None:
    return f"{format_timestamp(moment)[:19]}Z" if moment else None


def mend_devices(node: str, resource: str) -> str:
    """Advice for a node that has lost a device.

    NVIDIA's plugin keeps a device unhealthy after an Xid error until it is restarted.
    """
    nvidia = " nvidia-smi can look healthy all the while; look for Xid errors in `dmesg`."
    return (
        f"On {node}, read the device plugin's log for a device marked unhealthy, and restart the plugin's pod. "
        f"If the device stays away, drain and reboot the node.{nvidia if resource.startswith('nvidia.com/') else ''}"
    )


def mend_node(name: str, *, cordoned: bool = False) -> str:
    if cordoned:
        return f"Once its maintenance is over: kubectl uncordon {name}"
    return f"Have an administrator bring {name} back; `kubectl describe node {name}` shows its conditions."


def advice_for_node(fit: Fit) -> list[str]:
    name, advice = fit.node.name, []
    if fit.check in (Check.CORDON, Check.READINESS):
        advice.append(mend_node(name, cordoned=fit.check == Check.CORDON))
    elif fit.objection and fit.objection.taint:
        advice.append(f"If it is meant to run on {name}, add a toleration for {fit.objection.taint}.")
    elif fit.check in (Check.SELECTOR, Check.AFFINITY):
        advice.append(f"Check its nodeSelector and affinity against `kubectl get node {name} --show-labels`.")
    elif fit.rule and not (fit.lacks or fit.objection):
        advice.append(_RULE_ADVICE.get(fit.rule, f"Loosen {fit.rule.value}, or wait for the pods in its way to end."))
    for lack in fit.lacks:
        if lack.lost_devices:
            advice.append(mend_devices(name, lack.resource))
    if fit.lacks and not fit.objection:
        if all(each.free for each in fit.lacks):
            less = " and ".join(f"{amount_of(each.resource, each.free)} {each.resource}" for each in fit.lacks)
            advice.append(f"With at most {less} in a pod, one would fit on {name} now.")
        if not any(each.lost_devices or each.capacity < each.needed for each in fit.lacks):
            advice.append(f"Wait for work on {name} to end: kubectl get pods -A --field-selector spec.nodeName={name}")
    for lack in fit.lacks:
        if lack.capacity < lack.needed:
            most = amount_of(lack.resource, lack.capacity)
            advice.append(f"No node is large enough even when idle; {name} has {most} {lack.resource}. Ask for less.")
    return advice


def advice_for_obstacle(obstacle: Obstacle) -> list[str]:
    match obstacle:
        case QuotaShortfall():
            resource, flavor = obstacle.resource, obstacle.flavor
            if obstacle.needed > obstacle.ceiling:
                most = amount_of(resource, obstacle.ceiling)
                return [f"Ask for at most {most} {resource} of flavor {flavor}, or have the queue's quota raised."]
            missing = amount_of(resource, obstacle.needed - obstacle.available)
            less = f", or ask for at most {amount_of(resource, obstacle.available)}" if obstacle.available else ""
            return [f"Wait until the holders free {missing} more {resource} of flavor {flavor}{less}."]
        case BehindInLine():
            return ["Wait for those ahead of it, or submit it with a higher priorityClassName."]
        case KeptFor(decisive=True):
            return [f"Wait until that has started. With a time limit ({keys.TIME_LIMIT}), short work may fill in."]
        case UserShortfall() if obstacle.needed <= obstacle.cap:
            return [f"Wait for other work of {obstacle.user} in queue {obstacle.queue} to end, or stop some."]
        case RoomShortfall():
            advice = [mend_devices(each.name, each.resource) for each in obstacle.degraded[:1]]
            if obstacle.wider_level:
                advice.append(f"Require {obstacle.wider_level} in place of {obstacle.level}: it fits there now.")
            elif obstacle.fits_wider:
                advice.append(f"Prefer {obstacle.level} instead of requiring it: it fits across several now.")
            if 0 < obstacle.best_domain_pods < obstacle.count:
                advice.append(f"With {obstacle.best_domain_pods} of its {obstacle.count} pods it would fit.")
            return advice
    return []
