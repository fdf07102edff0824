"""Builders for DRA's objects, shaped as NVIDIA's driver publishes them."""

from tests.support.builders import node

GPUS, MIG, CHANNEL = "gpu.nvidia.com", "mig.nvidia.com", "compute-domain-default-channel.nvidia.com"
ROOT, NUMA_NODE = "resource.kubernetes.io/pcieRoot", "resource.kubernetes.io/numaNode"
OWN = 'device.attributes["gpu.nvidia.com"]'
LARGE = 'device.capacity["gpu.nvidia.com"].memory.isGreaterThan(quantity("60Gi"))'
_DOMAINS = "compute-domain.nvidia.com"


def _object(kind, name, namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, **fields}


def _selectors(expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name=GPUS, kind="gpu", driver=GPUS, **spec):
    expressions = (f'device.driver == "{driver}"', f'device.attributes["{driver}"].type == "{kind}"')
    return _object("DeviceClass", name, spec={"selectors": _selectors(expressions), **spec})


CLASSES = [device_class(), device_class(MIG, "mig"), device_class(CHANNEL, "channel", _DOMAINS)]


def gpu(index, memory="80Gi", *, root=None, capability="9.0.0", fields=None, **attributes):
    """Two share a PCIe root, and four a NUMA zone."""
    typed = {
        "type": {"string": "gpu"},
        "cudaComputeCapability": {"version": capability},
        ROOT: {"string": f"pci0000:{index // 2 if root is None else root:02}"},
        NUMA_NODE: {"int": index // 4},
        **{key: {"string": value} for key, value in attributes.items()},
    }
    return {"name": f"gpu-{index}", "attributes": typed, "capacity": {"memory": {"value": memory}}, **(fields or {})}


def resource_slice(on, devices, driver=GPUS, generation=1, name=None):
    pool = {"name": on or "fabric", "generation": generation, "resourceSliceCount": 1}
    where = {"nodeName": on} if on else {"allNodes": True}
    spec = {"driver": driver, "pool": pool, **where, "devices": devices}
    return _object("ResourceSlice", name or f"{pool['name']}-{driver}", spec=spec)


def dra_node(name, gpus=8, memory="80Gi", **details):
    """The Node, its GPUs and its channel. `gpus` is a number or the devices."""
    devices = [gpu(n, memory, uuid=f"{name}-{n}") for n in range(gpus)] if isinstance(gpus, int) else gpus
    channel = {"name": "channel-0", "attributes": {"type": {"string": "channel"}}}
    return [node(name, 0, **details), resource_slice(name, devices), resource_slice(name, [channel], _DOMAINS)]


def asking(count=1, *selectors, of=GPUS, **fields):
    number = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of, **number, "selectors": _selectors(selectors), **fields}


def _devices(requests, same):
    """A list among the requests is one of alternatives."""
    named = [
        {"name": f"r{at}", "firstAvailable": [{"name": f"a{n}", **one} for n, one in enumerate(each)]}
        if isinstance(each, list)
        else {"name": f"r{at}", "exactly": each}
        for at, each in enumerate(requests or [asking()])
    ]
    return {"devices": {"requests": named, "constraints": [{"matchAttribute": same}] if same else []}}


def claim_template(name="t", *requests, same=None):
    return _object("ResourceClaimTemplate", name, "default", spec={"spec": _devices(requests, same)})


def claim(name="c", *requests, same=None, on=None, devices=(), for_pods=True):
    """With `on`, it has been given these GPUs of that node."""
    results = [{"request": "r0", "driver": GPUS, "pool": on, "device": f"gpu-{each}"} for each in devices]
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [term]}},
        "reservedFor": [
            {"resource": "pods" if for_pods else "others", "name": "p", "uid": "00000000-0000-0000-0000-000000000000"}
        ],
    }
    return _object(
        "ResourceClaim", name, "default", spec=_devices(requests, same), **({"status": status} if on else {})
    )


def using(*templates, shared=()):
    """For the builders of pods and jobs."""
    entries = [{"name": each, "resourceClaimTemplateName": each} for each in templates]
    return {"gpus": 0, "resourceClaims": [*entries, *({"name": each, "resourceClaimName": each} for each in shared)]}
