"""The made-up cluster that the benchmarks share: nodes of 8 GPUs, 20 to a rack, 10 racks to a block."""

from tests.support.builders import GPU, node, pod, policy, queue
from webhook.model import keys
from webhook.model.decision import Assignment
from webhook.model.raw import Json
from webhook.model.stamp import Stamp, State

QUEUE = "team"
POLICY = policy(queues=queue(QUEUE, quota={GPU: 10**6, "cpu": 10**7}))
PODS_PER_NODE = 10
# As a cloud provider, the GPU operator and node feature discovery leave them.
_LABELS = {f"feature.example.com/label-{n}": f"value-{n}" for n in range(30)}


def node_name(number: int) -> str:
    return f"gpu-{number:05}"


def nodes(count: int) -> list[Json]:
    return [node(node_name(n), rack=f"r{n // 20:03}", block=f"b{n // 200:02}", labels=_LABELS) for n in range(count)]


def resident(number: int, per_node: int = PODS_PER_NODE) -> Json:
    """A bound pod. Of those on each node, between one and seven hold a GPU and carry a stamp."""
    row, place = divmod(number, per_node)
    name, has_gpu = node_name(row), place <= row % 7
    cpu = "2" if place < PODS_PER_NODE else "500m"
    found = pod(f"resident-{number}", int(has_gpu), limits={"cpu": cpu, "memory": "8Gi"}, nodeName=name)
    found["metadata"]["labels"] = {"app": f"app-{number % 500}", "team": "research"}
    found["spec"]["containers"][0] |= {
        "command": ["python", "train.py", "--config", "/etc/run/config.yaml"],
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(8)],
    }
    if has_gpu:
        requests = {GPU: 1, "cpu": 2000, "memory": 8 * 2**30}
        plan = Assignment("main", 1, requests, ("gpu",), {name: 1}, (keys.HOSTNAME,))
        stamp = Stamp(f"{number:020x}", State.ADMITTED, QUEUE, (plan,))
        found["metadata"]["annotations"] = {keys.STAMP: stamp.encode()}
    return found
