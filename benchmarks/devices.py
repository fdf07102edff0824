"""5,000 nodes whose 40,000 GPUs are in ResourceSlices: the cost of `decide`, and a replica's memory."""

import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks import fleet
from benchmarks.engine import milliseconds
from benchmarks.figures import Figure
from benchmarks.rig import fresh_rig, resident_mib
from tests.support import dra
from tests.support.builders import GPU, RACK, job, pod, policy, queue, state_of
from webhook.model.raw import Json
from webhook.plugins.registry import watched_kind
from webhook.sandbox.processes import wait_until

_NODES, _AMOUNTS = 5000, ("allocatable", "capacity")
_POLICY = policy(queues=queue(quota={GPU: 10**6, "cpu": 10**7}), deviceClaims="Count")
_TEMPLATES = [dra.claim_template("t"), dra.claim_template("pair", dra.asking(2, dra.LARGE), same=dra.ROOT)]


def _hardware() -> Iterator[Json]:
    yield from (*dra.CLASSES, *_TEMPLATES)
    for number, node in enumerate(fleet.nodes(_NODES)):
        _, *slices = dra.dra_node(fleet.node_name(number), 8, "80Gi" if number // 200 % 2 else "40Gi")
        node["status"] |= {key: {name: n for name, n in node["status"][key].items() if name != GPU} for key in _AMOUNTS}
        yield from (node, *slices)


def _residents() -> Iterator[Json]:
    """50,000 pods, of which 20,000 have a GPU through a claim, in every pattern that a node can have."""
    for number in range(_NODES * fleet.PODS_PER_NODE):
        (row, device), name = divmod(number, fleet.PODS_PER_NODE), f"resident-{number}"
        on, has_gpu = fleet.node_name(row), row % 256 >> device & 1
        claims = dra.using("t") if has_gpu else {"gpus": 0}
        found = pod(name, limits={"cpu": "2", "memory": "8Gi"}, nodeName=on, **claims)
        if has_gpu:
            found["status"] = {"resourceClaimStatuses": [{"name": "t", "resourceClaimName": name}]}
            yield dra.claim(name, on=on, devices=[device])
        yield found


def devices() -> Iterator[Figure]:
    state = state_of(_POLICY, [*_hardware(), *_residents()])
    for name, manifest, target in (
        ("decide, a claim for one GPU: p50", pod(**dra.using("t")), 2),
        ("decide, a claim with a selector and matchAttribute: p50", pod(**dra.using("pair")), 2),
        ("decide, 8 such pods in one rack: p50", job("j", 8, required=RACK, **dra.using("pair")), 2),
    ):
        first, *rest = milliseconds(state, manifest, 500)
        yield Figure(name, statistics.median(rest), " ms", at_most=target, detail=f"the first call took {first:.0f} ms")
    del state
    yield _memory()


def _memory() -> Figure:
    with fresh_rig(0) as rig:
        for name in ("kube-scheduler", "kube-controller-manager"):
            rig.processes.pop(name).kill()

        def create(obj: Json) -> None:
            kind = watched_kind(obj)
            namespace = "default" * kind.namespaced
            stored = rig.api.request("POST", kind.path(namespace), obj)
            if kind.namespaced and "status" in obj:
                path = f"{kind.path(namespace, obj['metadata']['name'])}/status"
                rig.api.request("PUT", path, stored | {"status": stored.get("status", {}) | obj["status"]})

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(create, [*_hardware(), *_residents()]))
        replica = rig.start_gpuwarden(policy=_POLICY)
        wait_until(lambda: replica.status("/readyz") == 200, "the replica to be ready", 180, pause=0.5)
        rig.wait_quiet()
        return Figure("Resident memory with 40,000 devices", resident_mib(replica), " MiB", at_most=400)
