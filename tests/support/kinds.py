"""Builders for Volcano's and Kubeflow's objects, and for the reports of NUMA exporters."""

import json

from tests.support.builders import GPU, QUEUE, template

NUMA = "volcano.sh/numa-topology-policy"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
ROLES_KEYS = {
    "JAXJob": "jaxReplicaSpecs",
    "PaddleJob": "paddleReplicaSpecs",
    "XGBoostJob": "xgbReplicaSpecs",
    "TFJob": "tfReplicaSpecs",
    "PyTorchJob": "pytorchReplicaSpecs",
    "MPIJob": "mpiReplicaSpecs",
}


def _object(api_version, kind, name, labels=None, **fields):
    metadata = {"name": name, **({"labels": labels} if labels else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def guaranteed(cpus):
    return {"cpu": str(cpus), "memory": "1Gi"}


def task(name="work", replicas=1, gpus=1, *, fields=None, **details):
    return {"name": name, "replicas": replicas, "template": template(gpus, **details), **(fields or {})}


def vcjob(name="vj", *tasks, labels=None, **spec):
    return _object("batch.volcano.sh/v1alpha1", "Job", name, labels, spec={"tasks": list(tasks or [task()]), **spec})


def role(replicas=1, gpus=1, **details):
    return {"replicas": replicas, "template": template(gpus, **details)}


def kubeflow(kind="TFJob", name="tf", *, version=None, queue=None, spec=None, **roles):
    version = version or ("v2beta1" if kind == "MPIJob" else "v1")
    spec = {ROLES_KEYS[kind]: roles or {"Worker": role()}, **(spec or {})}
    return _object(f"kubeflow.org/{version}", kind, name, queue and {QUEUE: queue}, spec=spec)


def replicated(name="work", replicas=1, pods=1, gpus=1, *, job_labels=None, **details):
    spec = {"parallelism": pods, "completions": pods, "completionMode": "Indexed"}
    job = {"metadata": {"labels": job_labels or {}}, "spec": {**spec, "template": template(gpus, **details)}}
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never"
    return {"name": name, "replicas": replicas, "template": job}


def jobset(name="js", *jobs, labels=None, **spec):
    spec = {"replicatedJobs": list(jobs or [replicated()]), **spec}
    return _object("jobset.x-k8s.io/v1alpha2", "JobSet", name, labels, spec=spec)


def volcano_queue(name="team", capability=None, *, deserved=None, guarantee=None, **spec):
    """Each limit is a number of GPUs."""
    spec |= {key: {GPU: gpus} for key, gpus in (("capability", capability), ("deserved", deserved)) if gpus}
    if guarantee:
        spec["guarantee"] = {"resource": {GPU: guarantee}}
    return _object("scheduling.volcano.sh/v1beta1", "Queue", name, spec=spec)


def numatopology(name, free, *, size=None, policy="best-effort", cpu_manager="static", **spec):
    """`free` has the free CPUs of each zone. Zones are numbered 0, 2, ..., and a zero field is left out."""
    size = size or max(free)
    details = {str(cpu): {"numa": cpu // size * 2} if cpu >= size else {} for cpu in range(size * len(free))}
    cpuset = ",".join(f"{zone * size}-{zone * size + cpus - 1}" for zone, cpus in enumerate(free) if cpus)
    spec |= {
        "policies": {"CPUManagerPolicy": cpu_manager, "TopologyManagerPolicy": policy},
        "numares": {"cpu": {"allocatable": cpuset, "capacity": len(details)}},
        "cpuDetail": details,
    }
    return _object("nodeinfo.volcano.sh/v1alpha1", "Numatopology", name, spec=spec)


def resource_topology(name, free, *, size=4, cpus=None, policy="single-numa-node", scope="container"):
    """`free` has the free GPUs of each zone, and `cpus` the free CPUs, of 32."""

    def stock(resource, whole, left):
        return {"name": resource, "capacity": str(whole), "allocatable": str(whole), "available": str(left)}

    zones = [
        {
            "name": f"node-{zone}",
            "type": "Node",
            "resources": [stock(GPU, size, gpus), *([stock("cpu", 32, cpus[zone])] if cpus else [])],
        }
        for zone, gpus in enumerate(free)
    ]
    attributes = [{"name": "topologyManagerPolicy", "value": policy}, {"name": "topologyManagerScope", "value": scope}]
    return _object("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", name, attributes=attributes, zones=zones)


def switch_map(nodes, switches):
    """MindCluster's ConfigMap for {switch: node names}. Gives the nodes their addresses."""
    addresses = {each["metadata"]["name"]: f"192.0.2.{number}" for number, each in enumerate(nodes, 1)}
    for each in nodes:
        each["status"]["addresses"] = [{"type": "InternalIP", "address": addresses[each["metadata"]["name"]]}]
    servers = [
        {"tor_id": number, "tor_ip": switch, "server": [{"server_ip": addresses[name]} for name in names]}
        for number, (switch, names) in enumerate(switches.items())
    ]
    config_map = _object(
        "v1", "ConfigMap", "basic-tor-node-cm", data={"tor_info": json.dumps({"server_list": servers})}
    )
    config_map["metadata"]["namespace"] = "kube-system"
    return config_map


def plan(record):
    """The nodes of its only pod set, or else of each by name."""
    nodes = {each["name"]: each["nodes"] for each in record["podSets"]}
    return next(iter(nodes.values())) if len(nodes) == 1 else nodes


def outcome(record):
    return record["verdict"], record["reason"]
