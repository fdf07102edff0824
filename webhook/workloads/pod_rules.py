"""Reading a pod's affinity to other pods, its spread constraints, its host ports and its preferences."""

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from webhook.model import keys
from webhook.model.pod_rules import ANY_ADDRESS, NO_RULES, HostPort, Neighbor, PodRules, PodTerm, Spread
from webhook.model.raw import Malformed, Raw
from webhook.model.selectors import Requirement, read_label_selector, read_node_term
from webhook.model.workload import POD_RESOURCE, Identity, PodSet, Workload

# Each term costs a pass over the nodes, so a pod with more is left to the scheduler.
MAX_TERMS = 32
_KUBEFLOW = "training.kubeflow.org/"
# By the last word but one of its resource: the labels that a job's controller adds to all pods of one template.
_CONTROLLER_LABELS = {
    "jobs": {
        "job-name": "{name}",
        "controller-uid": "{uid}",
        "batch.kubernetes.io/job-name": "{name}",
        "batch.kubernetes.io/controller-uid": "{uid}",
    },
    "x-k8s": {
        keys.JOBSET + "jobset-name": "{name}",
        keys.JOBSET + "jobset-uid": "{uid}",
        keys.JOBSET + "replicatedjob-name": "{pod_set}",
    },
    "ray": {"ray.io/cluster": "{name}", "ray.io/group": "{pod_set}"},
    "volcano": {"volcano.sh/job-name": "{name}", "volcano.sh/task-spec": "{pod_set}"},
    "kubeflow": {_KUBEFLOW + "job-name": "{name}", _KUBEFLOW + "replica-type": "{pod_set}"},
}
# By kind and role: the value of Kubeflow's job-role label.
_JOB_ROLES = {
    ("pytorchjobs.kubeflow.org", "master"): "master",
    ("tfjobs.kubeflow.org", "chief"): "master",
    ("tfjobs.kubeflow.org", "master"): "master",
    ("mpijobs.v1.kubeflow.org", "launcher"): "master",
    ("mpijobs.kubeflow.org", "launcher"): "launcher",
    ("mpijobs.kubeflow.org", "worker"): "worker",
}
# Those that differ from one pod of a template to the next.
_RANK_LABELS = frozenset(
    ("batch.kubernetes.io/job-completion-index", "volcano.sh/task-index", _KUBEFLOW + "replica-index")
)
# In a JobSet, so do those that tell one Job from the next.
_JOBSET_RANK_LABELS = _RANK_LABELS.union(
    _CONTROLLER_LABELS["jobs"],
    (keys.JOBSET + each for each in ("job-index", "job-global-index", "job-group-index", "job-key")),
)
_LEFT_TO_THE_SCHEDULER = f"pod affinity or spread by rank, or with more than {MAX_TERMS} terms"


def read_rules(spec: Raw, *, is_pod: bool) -> tuple[PodRules, tuple[str, ...]]:
    """The rules, and what of them is not modelled."""
    ports, affinity, constraints = _ports(spec), spec.at("affinity"), spec.each("topologySpreadConstraints")
    if not (ports or affinity or constraints):
        return NO_RULES, ()
    near, apart = affinity.at("podAffinity"), affinity.at("podAntiAffinity")
    hard = [each for each in constraints if each.text("whenUnsatisfiable") != "ScheduleAnyway"]
    soft = [each for each in constraints if each.text("whenUnsatisfiable") == "ScheduleAnyway"]
    rules = PodRules(
        ports=ports,
        anti_affinity=tuple(map(_term, apart.each(keys.REQUIRED_AFFINITY))),
        affinity=tuple(map(_term, near.each(keys.REQUIRED_AFFINITY))),
        spread=tuple(map(_spread, hard)),
        preferred_nodes=tuple(
            (_weight(each), read_node_term(each.at("preference")))
            for each in affinity.at("nodeAffinity").each(keys.PREFERRED_AFFINITY)[:MAX_TERMS]
        ),
        preferred_pods=tuple(
            (sign * _weight(each), _term(each.at("podAffinityTerm")))
            for sign, side in ((1, near), (-1, apart))
            for each in side.each(keys.PREFERRED_AFFINITY)[:MAX_TERMS]
        ),
        preferred_spread=tuple(map(_spread, soft[:MAX_TERMS])),
    )
    terms = (*rules.anti_affinity, *rules.affinity, *(each.term for each in rules.spread))
    by_rank = _JOBSET_RANK_LABELS if "replicatedJobs" in spec.path else _RANK_LABELS
    if len(terms) > MAX_TERMS or (not is_pod and any(_names_one_of(by_rank, each) for each in terms)):
        return replace(rules, anti_affinity=(), affinity=(), spread=()), (_LEFT_TO_THE_SCHEDULER,)
    # A pin would hide the other domains from the scheduler, which would then find too few.
    return rules, ("minDomains",) if any(each.min_domains > 1 and each.honors_affinity for each in rules.spread) else ()


def with_own_labels(workload: Workload, pod_set: PodSet) -> PodSet:
    """The pod set with the labels that its pods will have, and with its terms made definite by those."""
    neighbor = neighbor_of(workload, pod_set)
    rules, labels = pod_set.rules, neighbor.labels

    def definite(term: PodTerm) -> PodTerm:
        return _definite(term, workload.namespace, labels)

    if rules is not NO_RULES:
        rules = replace(
            rules,
            anti_affinity=neighbor.anti_affinity,
            affinity=tuple(map(definite, rules.affinity)),
            spread=tuple(each._replace(term=definite(each.term)) for each in rules.spread),
            preferred_pods=tuple((weight, definite(term)) for weight, term in rules.preferred_pods),
            preferred_spread=tuple(each._replace(term=definite(each.term)) for each in rules.preferred_spread),
        )
    return replace(
        pod_set, rules=rules, neighbor=neighbor, owner=workload.owner if workload.resource == POD_RESOURCE else None
    )


def neighbor_of(workload: Workload, pod_set: PodSet, decision_id: str = "") -> Neighbor:
    # Until a generateName is expanded, a value that is no valid name stands in. The one that is being decided has no
    # id, and so differs from all that were decided before it.
    identity = workload.identity._replace(name=workload.name or f"({decision_id})")
    return _neighbor(identity, workload.uid, pod_set.name, pod_set.labels, pod_set.rules, pod_set.volume_claims)


def neighbors_of(workload: Workload, decision_id: str = "") -> dict[str, Neighbor]:
    """Give the id when they are kept for later decisions, so that jobs without a name yet are told apart."""
    return {each.name: neighbor_of(workload, each, decision_id) for each in workload.pod_sets}


def read_neighbor(identity: Identity, uid: str, pod_set: str, template: Raw) -> Neighbor:
    """For a stored pod, or for the pods that a stored job is yet to make."""
    spec, rules, labels, claims = template.at("spec"), NO_RULES, {}, tuple[str, ...]()
    # A typo in one of these fields must not make the object's pods free.
    with contextlib.suppress(Malformed):
        labels, claims = template.at("metadata").text_map("labels"), read_claims(spec)
        rules, _ = read_rules(spec, is_pod=identity.resource == POD_RESOURCE)
    return _shared(_neighbor(identity, uid, pod_set, labels, rules, claims))


def read_claims(spec: Raw) -> tuple[str, ...]:
    return tuple(filter(None, (each.at("persistentVolumeClaim").text("claimName") for each in spec.each("volumes"))))


def _neighbor(
    identity: Identity, uid: str, pod_set: str, own: Mapping[str, str], rules: PodRules, claims: tuple[str, ...]
) -> Neighbor:
    labels = own
    if identity.resource != POD_RESOURCE:
        added = _CONTROLLER_LABELS.get(identity.resource.split(".")[-2], {})
        if role := _JOB_ROLES.get((identity.resource, pod_set)):
            added = {**added, _KUBEFLOW + "job-role": role}
        # A new job has no UID yet, and any value that is its alone will do.
        values = {"name": identity.name, "uid": uid or f"({identity.namespace}/{identity.name})", "pod_set": pod_set}
        labels = {**{key: value.format_map(values) for key, value in added.items()}, **own}
    return Neighbor(
        identity.namespace,
        tuple(sys.intern(text) for pair in labels.items() for text in pair),
        tuple(_definite(each, identity.namespace, labels) for each in rules.anti_affinity),
        rules.ports,
        claims,
    )


@lru_cache(maxsize=1024)
def _shared(neighbor: Neighbor) -> Neighbor:
    return neighbor


def _definite(term: PodTerm, namespace: str, labels: Mapping[str, str]) -> PodTerm:
    own = [
        Requirement(key, operator, (labels[key],))
        for operator, names in (("In", term.match_keys), ("NotIn", term.mismatch_keys))
        for key in names
        if key in labels
    ]
    selector = None if term.selector is None else tuple(dict.fromkeys((*term.selector, *own)))
    named = term.namespaces or term.namespace_selector is not None
    return PodTerm(term.topology_key, selector, term.namespaces if named else (namespace,), term.namespace_selector)


def _names_one_of(labels: frozenset[str], term: PodTerm) -> bool:
    named = (*term.match_keys, *term.mismatch_keys, *(each.key for each in term.selector or ()))
    return not labels.isdisjoint(named)


def _term(raw: Raw) -> PodTerm:
    return PodTerm(
        raw.text("topologyKey"),
        read_label_selector(raw, "labelSelector"),
        raw.texts("namespaces"),
        read_label_selector(raw, "namespaceSelector"),
        raw.texts("matchLabelKeys"),
        raw.texts("mismatchLabelKeys"),
    )


def _spread(raw: Raw) -> Spread:
    return Spread(
        _term(raw),
        _bounded(raw, "maxSkew", 2**31),
        _bounded(raw, "minDomains", 2**31),
        honors_affinity=raw.text("nodeAffinityPolicy") != "Ignore",
        honors_taints=raw.text("nodeTaintsPolicy") == "Honor",
    )


def _weight(raw: Raw) -> int:
    return _bounded(raw, "weight", 100)


def _bounded(raw: Raw, key: str, most: int) -> int:
    """The API server refuses a value outside these bounds, but only after we have seen it."""
    return min(max(raw.integer(key) or 1, 1), most)


def _ports(spec: Raw) -> tuple[HostPort, ...]:
    sidecars = [each for each in spec.each("initContainers") if each.text("restartPolicy") == "Always"]
    ports = (
        HostPort(number, port.text("protocol") or "TCP", port.text("hostIP") or ANY_ADDRESS)
        for container in (*sidecars, *spec.each("containers"))
        for port in container.each("ports")
        if (number := port.integer("hostPort") or (spec.flag("hostNetwork") and port.integer("containerPort")))
    )
    return tuple(dict.fromkeys(ports))
