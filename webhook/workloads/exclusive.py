"""What the kubelet gives a container for itself alone: devices and, in a Guaranteed pod, CPUs and memory."""

from webhook.model.quantities import CPU, Resources, from_thousandths, is_extended, peak, shared, total
from webhook.model.raw import Raw
from webhook.workloads.requests import ContainerDefaults, Remarks, container_requests, read_thousandths

_QOS_RESOURCES = (CPU, "memory")
# Placement goes through them one by one, so only the largest are counted.
MAX_PARTS = 8


def can_be_exclusive(resource: str) -> bool:
    return resource in _QOS_RESOURCES or resource.startswith("hugepages-") or is_extended(resource)


def is_guaranteed(spec: Raw) -> bool:
    parts = [spec] if spec.at("resources") else spec.each("containers") + spec.each("initContainers")
    return bool(parts) and all(_limits_equal_requests(each.at("resources")) for each in parts)


def _limits_equal_requests(resources: Raw) -> bool:
    if not all(name in resources.at("limits").data for name in _QOS_RESOURCES):
        return False
    limits, requests = (read_thousandths(resources.at(key), Remarks()) for key in ("limits", "requests"))
    return all(limits.get(name) and requests.get(name, limits[name]) == limits[name] for name in _QOS_RESOURCES)


def exclusive_parts(spec: Raw, guaranteed: bool, defaults: ContainerDefaults) -> tuple[Resources, ...]:
    """Each container's devices and, in a Guaranteed pod, its memory and its whole CPUs."""
    # The CPU and memory managers leave a pod with pod-level resources alone.
    exclusive = guaranteed and not spec.at("resources")

    def part(container: Raw) -> Resources:
        return {
            name: from_thousandths(name, value)
            for name, value in container_requests(container, Remarks(), defaults).items()
            if value
            and (is_extended(name) or (exclusive and can_be_exclusive(name) and (name != CPU or not value % 1000)))
        }

    running, starting = [part(each) for each in spec.each("containers")], list[Resources]()
    for container in spec.each("initContainers"):
        (running if container.text("restartPolicy") == "Always" else starting).append(part(container))
    if starting and (largest := peak((total(running), *starting))) != total(running):
        # The other containers reuse what the init container was given.
        running = [largest]
    if len(running) > MAX_PARTS:
        running = sorted(running, key=_size, reverse=True)[:MAX_PARTS]
    return tuple(shared(each) for each in running if each)


def _size(part: Resources) -> tuple[int, int]:
    return sum(amount for name, amount in part.items() if is_extended(name)), part.get(CPU, 0)
