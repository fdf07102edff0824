"""What a pod, or a pod template, is given."""

from collections.abc import Iterable, Mapping

from webhook.engine import flavors
from webhook.engine.view import NodeView
from webhook.model import keys
from webhook.model.decision import Assignment
from webhook.model.raw import Json, Raw
from webhook.model.workload import PodSet
from webhook.mutation import volcano
from webhook.mutation.patches import lacking, merged
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import Policy
from webhook.policy.settings import Behaviour
from webhook.workloads.tasks import MAX_SHARED_VALUES

# The annotations that a pod or a template may be given.
ANNOTATIONS = (*(key for each in PLUGINS for key in each.annotations), keys.VOLCANO_QUEUE)
# In a smaller cluster, the scheduler's look at every node costs little.
_NODES_WORTH_A_SHORTCUT = 200


def at_creation(pod_set: str, behaviour: Behaviour | None, scheduler: str | None = None) -> Json:
    """What cannot be added once the object is stored, and so is added even while it waits."""
    spec = {"schedulerName": scheduler, "runtimeClassName": behaviour.runtime_class_name} if behaviour else {}
    return {"metadata": {"labels": {keys.POD_SET: pod_set}}, "spec": spec}


def annotated(annotations: Mapping[str, str | None]) -> Json:
    return {"metadata": {"annotations": {key: value for key, value in annotations.items() if value}}}


def for_template(template: Raw, assignment: Assignment, policy: Policy) -> Json:
    """The flavor's fields that the template lacks.

    Adding to a field that the template sets itself would break the next `kubectl apply`.
    """
    own = template.at("spec").data
    return {"spec": {key: value for key, value in _flavor_fields(assignment, policy).items() if not own.get(key)}}


def for_pod(assignment: Assignment, policy: Policy, nodes: NodeView) -> Json:
    spec = _flavor_fields(assignment, policy)
    labels = _labels_of_its_node(assignment, nodes)
    pins = {**assignment.domain, **{key: labels[key] for key in _copied(assignment) if key in labels}}
    spec["nodeSelector"] |= _shortest(pins)
    if assignment.soft and assignment.pin and keys.HOSTNAME in labels and keys.HOSTNAME not in pins:
        spec["affinity"] = {"nodeAffinity": {keys.PREFERRED_AFFINITY: [_host_preference(labels[keys.HOSTNAME])]}}
    return {"spec": spec}


def for_pod_of_task(assignment: Assignment, policy: Policy, nodes: NodeView, shared: Iterable[str] | None) -> Json:
    """A pin that holds on all the `shared` nodes, and a preference for its own. None is for unknown siblings."""
    spec, labels = _flavor_fields(assignment, policy), _labels_of_its_node(assignment, nodes)
    pins, expressions = {}, []
    if shared is not None:
        pins, found = dict(assignment.domain), [node.labels for node in map(nodes.node, shared) if node]
        for key in _shortest(dict.fromkeys(_copied(assignment), "")):
            values = sorted({each[key] for each in found if key in each})
            if len(values) == 1:
                pins[key] = values[0]
            elif 1 < len(values) <= MAX_SHARED_VALUES:
                expressions.append(_one_of(key, values))
    spec["nodeSelector"] |= _shortest(pins)
    affinity: Json = {}
    if expressions:
        affinity[keys.REQUIRED_AFFINITY] = {"nodeSelectorTerms": [{"matchExpressions": expressions}]}
    if (assignment.pin or assignment.slice_path) and keys.HOSTNAME in labels and keys.HOSTNAME not in pins:
        affinity[keys.PREFERRED_AFFINITY] = [_host_preference(labels[keys.HOSTNAME])]
    return {"spec": {**spec, "affinity": {"nodeAffinity": affinity}}}


def _labels_of_its_node(assignment: Assignment, nodes: NodeView) -> Mapping[str, str]:
    node = nodes.node(next(iter(assignment.nodes), ""))
    return node.labels if node else {}


def _copied(assignment: Assignment) -> tuple[str, ...]:
    """The labels of its planned node that a pod must keep to."""
    return (*assignment.slice_path, *(() if assignment.soft else assignment.pin))


def _shortest(pins: dict[str, str]) -> dict[str, str]:
    return {keys.HOSTNAME: pins[keys.HOSTNAME]} if keys.HOSTNAME in pins else pins


def scheduler_shortcut(pod_set: PodSet, assignment: Assignment, nodes: NodeView) -> Json:
    """An affinity for the planned node's name, in a large cluster.

    The scheduler tries a hostname selector on every node, but goes straight to a node that is required by name.
    """
    pinned = keys.HOSTNAME in assignment.pin and assignment.nodes and not assignment.soft
    if not pinned or pod_set.affinities or nodes.count < _NODES_WORTH_A_SHORTCUT:
        return {}
    terms = [_name_term(next(iter(assignment.nodes)))]
    return {"spec": {"affinity": {"nodeAffinity": {keys.REQUIRED_AFFINITY: {"nodeSelectorTerms": terms}}}}}


def _name_term(node: str) -> Json:
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


def _flavor_fields(assignment: Assignment, policy: Policy) -> Json:
    choice = flavors.merged(policy, assignment.flavors)
    return {"nodeSelector": dict(choice.labels), "tolerations": [each.to_json() for each in choice.tolerations]}


def _host_preference(host: str) -> Json:
    return {"weight": 100, "preference": {"matchExpressions": [_one_of(keys.HOSTNAME, [host])]}}


def _one_of(key: str, values: Iterable[str]) -> Json:
    return {"key": key, "operator": "In", "values": list(values)}


def could_be_ours(added: Json, template: Raw, policy: Policy) -> Json:
    """The part of an arriving stamp's `added` that this policy could have written.

    Anyone can write a stamp, and it must not make us remove what another webhook put in.
    """
    raw = Raw(added)
    spec = raw.at("spec")
    behaviours = [policy.settings.defaults, *(queue.behaviour for queue in policy.queues.values())]
    selector_keys = {key for flavor in policy.flavors.values() for key in flavor.labels}
    selector_keys.update(level for levels in policy.topologies.values() for level in levels)
    tolerations = [each.to_json() for flavor in policy.flavors.values() for each in flavor.tolerations]
    scheduler, runtime = spec.text("schedulerName"), spec.text("runtimeClassName")
    schedulers = {each.scheduler_name for each in behaviours} | volcano.could_be_chosen(template, behaviours)
    annotations = raw.at("metadata").text_map("annotations")
    preferences = [
        _host_preference(host)
        for term in spec.at("affinity", "nodeAffinity").each(keys.PREFERRED_AFFINITY)
        for expression in term.at("preference").each("matchExpressions")
        for host in expression.texts("values")
    ]
    required = spec.at("affinity", "nodeAffinity", keys.REQUIRED_AFFINITY).each("nodeSelectorTerms")
    terms = [
        _name_term(node) for term in required for each in term.each("matchFields") for node in each.texts("values")
    ]
    terms += (
        {"matchExpressions": [_one_of(each.text("key"), each.texts("values"))]}
        for term in required
        for each in term.each("matchExpressions")
        if each.text("key") in (keys.HOSTNAME, *selector_keys)
    )
    ours = {
        "metadata": {
            "labels": {keys.POD_SET: raw.at("metadata", "labels").data.get(keys.POD_SET)},
            "annotations": {key: annotations.get(key) for key in (*ANNOTATIONS, keys.MIN_MEMBER)},
        },
        "spec": {
            "nodeSelector": {
                key: value for key, value in spec.text_map("nodeSelector").items() if key in selector_keys
            },
            "tolerations": [each.data for each in spec.each("tolerations") if each.data in tolerations],
            "schedulerName": scheduler if scheduler in schedulers else None,
            "runtimeClassName": runtime if any(each.runtime_class_name == runtime for each in behaviours) else None,
            "affinity": {
                "nodeAffinity": {
                    keys.PREFERRED_AFFINITY: preferences,
                    keys.REQUIRED_AFFINITY: {"nodeSelectorTerms": terms},
                }
            },
        },
    }
    return lacking({}, merged(ours, volcano.queue_fields(raw, policy)))
