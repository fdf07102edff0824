"""Doctor's checks of nodes, and of quota against them."""

from collections.abc import Iterator

from webhook.diagnosis.answers import mend_devices
from webhook.diagnosis.faults import Fault
from webhook.diagnosis.survey import Survey
from webhook.diagnosis.topology import accelerator_flavors, nodes_of
from webhook.engine.quota import Ledger
from webhook.explain.amounts import amount_of
from webhook.model.nodes import Node
from webhook.model.quantities import total
from webhook.model.selectors import has_labels
from webhook.model.text import counted, listed
from webhook.policy.compiled import ANY_FLAVOR, Policy, Pool

# Labels that tell of a GPU, whether or not a device plugin runs. 10de is NVIDIA's PCI vendor id.
_GPU_LABELS = (
    "nvidia.com/gpu.present",
    "nvidia.com/gpu.product",
    "feature.node.kubernetes.io/pci-10de.present",
    "feature.node.kubernetes.io/pci-0302_10de.present",
    "feature.node.kubernetes.io/amd-gpu",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
)


def devices_on(node: Node, policy: Policy) -> list[str]:
    return [name for name, amount in node.capacity.items() if amount and policy.is_accelerator(name)]


def lost_devices(survey: Survey) -> Iterator[Fault]:
    for node in survey.state.nodes.all():
        devices = devices_on(node, survey.policy)
        if not any(node.allocatable.get(each) for each in devices):
            continue
        for name in devices:
            offered, capacity = node.allocatable.get(name, 0), node.capacity[name]
            if offered < capacity:
                message = f"{node.name} offers only {offered} of {capacity} {name}: allocatable is below capacity."
                yield Fault("error", "AllocatableBelowCapacity", message, mend_devices(node.name, name), (node.name,))


def missing_plugins(survey: Survey) -> Iterator[Fault]:
    policy = survey.policy
    flavors = [flavor for flavor, _ in accelerator_flavors(survey.state) if flavor.labels]
    silent, doubtful = [], []
    for node in survey.state.nodes.all():
        devices = devices_on(node, policy)
        published = not node.devices and survey.state.catalog.claims.devices.layout(node.name)
        if not node.ready or published or any(node.allocatable.get(each) for each in devices):
            continue
        if devices or any(node.labels.get(each, "false") != "false" for each in _GPU_LABELS):
            silent.append(node.name)
        elif any(has_labels(node.labels, each.labels) for each in flavors):
            doubtful.append(node.name)
    advice = (
        "See whether a device plugin runs there, and read its log: kubectl get pods -A --field-selector spec.nodeName="
    )
    if silent:
        message = f"No device is on offer on {counted(len(silent), 'node')} with GPUs: {listed(silent)}."
        yield Fault("error", "NoDevicePlugin", message, advice + silent[0], tuple(silent))
    if doubtful:
        message = f"No device is on offer on {counted(len(doubtful), 'node')} of a GPU flavor: {listed(doubtful)}."
        advice = f"If it has no GPUs, take the flavor's label off it. {advice}{doubtful[0]}"
        yield Fault("warning", "NoDevicePlugin", message, advice, tuple(doubtful))


def uncounted_devices(survey: Survey) -> Iterator[Fault]:
    claims = survey.state.catalog.claims
    if survey.policy.settings.device_claims == "Warn" and (nodes := tuple(sorted(claims.devices.nodes))):
        message = f"DRA drivers publish devices on {counted(len(nodes), 'node')}, and no quota counts claims for them."
        yield Fault("note", "ClaimsNotCounted", message, "Set deviceClaims: Count in the AdmissionPolicy.", nodes)
    inventory = claims.inventory
    if inventory and (names := tuple(sorted(each for each in inventory.classes if not inventory.is_mapped(each)))):
        advice = "Give each a resource under deviceClasses in the AdmissionPolicy, or null to leave it free."
        yield Fault(
            "warning", "UnmappedDeviceClass", f"No quota counts the DeviceClass {listed(names)}.", advice, names
        )


def absent_nodes(survey: Survey) -> Iterator[Fault]:
    nodes = [each for each in survey.state.nodes.all() if devices_on(each, survey.policy)]
    if down := tuple(each.name for each in nodes if not each.ready):
        advice = f"Check the machine and its kubelet: kubectl describe node {down[0]}"
        yield Fault(
            "error", "NodeNotReady", f"{counted(len(down), 'GPU node')} not Ready: {listed(down)}.", advice, down
        )
    if shut := tuple(each.name for each in nodes if each.ready and each.cordoned):
        advice = f"Once maintenance is over: kubectl uncordon {shut[0]}"
        yield Fault("note", "NodeCordoned", f"{counted(len(shut), 'GPU node')} cordoned: {listed(shut)}.", advice, shut)


def nodes_outside_flavors(survey: Survey) -> Iterator[Fault]:
    flavors, outside = accelerator_flavors(survey.state), dict[str, list[str]]()
    for node in survey.state.nodes.all():
        for name in devices_on(node, survey.policy):
            if not any(resource == name and has_labels(node.labels, flavor.labels) for flavor, resource in flavors):
                outside.setdefault(name, []).append(node.name)
    for name, nodes in outside.items():
        message = f"No queue can use the {name} of {counted(len(nodes), 'node')}: {listed(nodes)}."
        labels = (
            f"{flavor.name} ({', '.join(f'{key}={value}' for key, value in flavor.labels.items())})"
            for flavor, resource in flavors
            if resource == name
        )
        advice = f"Add a ResourceFlavor that selects them, with quota for {name} in a ClusterQueue"
        advice += f", or label them for one of: {known}." if (known := listed(labels, 4)) else "."
        yield Fault("warning", "NoFlavor", message, advice, tuple(nodes))


def missing_topology_labels(survey: Survey) -> Iterator[Fault]:
    missing: dict[str, dict[str, None]] = {}
    for flavor, resource in accelerator_flavors(survey.state):
        for node in nodes_of(survey.state, flavor):
            for level in flavor.levels:
                if node.capacity.get(resource) and level not in node.labels:
                    missing.setdefault(level, {})[node.name] = None
    for level, nodes in missing.items():
        message = f"The topology label {level} is missing on {counted(len(nodes), 'GPU node')}: {listed(nodes)}."
        advice = f"Nothing is placed there until it is set: kubectl label node {next(iter(nodes))} {level}=VALUE"
        yield Fault("error", "MissingTopologyLabel", message, advice, tuple(nodes))


def quota_above_hardware(survey: Survey) -> Iterator[Fault]:
    policy = survey.policy
    pools = {pool for queue in policy.queues.values() for pool in _upwards(queue.pool)}
    promised = total({pair: quota.nominal for pair, quota in pool.quotas.items()} for pool in pools)
    for flavor, resource in accelerator_flavors(survey.state):
        nodes, quota = nodes_of(survey.state, flavor), promised.get((flavor.name, resource), 0)
        capacity = sum(each.capacity.get(resource, 0) for each in nodes)
        # A Volcano queue's quota is a cap that names no hardware, and such caps are meant to overlap.
        if quota > capacity and not flavor.autoscaled and flavor.name != ANY_FLAVOR:
            has = f"its nodes have {capacity}" if nodes else "no node has its labels"
            message = f"The quotas for flavor {flavor.name} add up to {quota} {resource}, and {has}."
            advice = (
                "Work within quota will wait for room. Lower the nominalQuotas, check the flavor's nodeLabels, "
                "or mark the flavor autoscaled if nodes are added on demand."
            )
            yield Fault("warning", "QuotaAboveHardware", message, advice, (flavor.name,))


def usage_above_quota(survey: Survey) -> Iterator[Fault]:
    ledger = Ledger(survey.state.usage)
    advice = (
        "The quota was lowered, or work got in unchecked. Nothing is evicted, and nothing more is admitted until "
        "enough has ended; `gpuwarden queues` shows the numbers."
    )
    for root in sorted({queue.pool.root for queue in survey.policy.queues.values()}, key=lambda pool: pool.name):
        queues = [survey.policy.queues[name] for name in root.queues()]
        for pair in sorted({pair for queue in queues for pair in queue.pool.quotas}):
            over = [
                (f"Queue {queue.name}", used, limit)
                for queue in queues
                if (used := ledger.used(queue.pool, pair)) > (limit := Ledger().available(queue, pair))
            ]
            if not over and (used := ledger.used(root, pair)) > (limit := root.total.get(pair, 0)):
                over = [(f"Cohort {root.name}", used, limit)]
            for title, used, limit in over:
                message = (
                    f"{title} uses {amount_of(pair[1], used)} {pair[1]} of flavor {pair[0]}, "
                    f"above its limit of {amount_of(pair[1], limit)}."
                )
                yield Fault("warning", "UsageAboveQuota", message, advice, (title.partition(" ")[2],))


def _upwards(pool: Pool | None) -> Iterator[Pool]:
    while pool:
        yield pool
        pool = pool.parent
