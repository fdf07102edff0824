"""RayCluster, and the cluster that a RayJob or a RayService makes."""

from dataclasses import replace

from webhook.model.quantities import PODS, shared, total
from webhook.model.raw import Json, Raw
from webhook.model.workload import PodSet
from webhook.workloads.adapter import Adapter, Template, read_count, read_rank
from webhook.workloads.requests import Remarks, pod_requests

HEAD = "head"
# By kind: the field that holds its cluster's spec.
CLUSTER_FIELDS = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}
_AUTOSCALER = {"requests": {"cpu": "500m", "memory": "512Mi"}}


def cel_templates_in(spec: str) -> str:
    workers = f"{spec}.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({{}}))"
    return f"[{spec}.?headGroupSpec.?template.orValue({{}})] + {workers}"


class RayClusterAdapter(Adapter):
    api_version = "ray.io/v1"
    kind = "RayCluster"
    plural = "rayclusters"
    suspend_path = ("spec", "suspend")
    managed_by_path = ("spec", "managedBy")
    own_controller = "ray.io/kuberay-operator"
    made_by = tuple(CLUSTER_FIELDS)
    # A RayService would undo the change, and `upgradeStrategy: Recreate` would restart all for it.
    frozen_once_stored = True
    resizes_unseen = True
    cel_templates = cel_templates_in("{0}.?spec")
    # Only a new group needs us, for its marker. So the autoscaler works while we are down.
    cel_growth = (
        "size(object.?spec.?workerGroupSpecs.orValue([])) > size(oldObject.?spec.?workerGroupSpecs.orValue([]))"
    )

    def templates(self, raw: Raw) -> list[Template]:
        spec = raw.at("spec")
        workers = (
            Template(each.text("groupName"), _replicas(each) * _hosts(each), each.at("template"), each, _hosts(each))
            for each in spec.each("workerGroupSpecs")
        )
        return [Template(HEAD, 1, spec.at("headGroupSpec", "template"), spec.at("headGroupSpec")), *workers]

    def is_elastic(self, raw: Raw) -> bool:
        return True

    def pod_set_of(self, pod: Raw, names: tuple[str, ...] = ()) -> str:
        # A group that was copied from another has that one's marker.
        group = pod.at("metadata", "labels").text("ray.io/group")
        return group if group in names else super().pod_set_of(pod, names)

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        labels = pod.at("metadata", "labels")
        replica = read_rank(labels.text("ray.io/worker-group-replica-index"))
        return None if replica is None else replica * step + (read_rank(labels.text("ray.io/replica-host-index")) or 0)

    def refined(self, raw: Raw, template: Template, pod_set: PodSet, remarks: Remarks) -> PodSet:
        spec = raw.at("spec")
        if template.name != HEAD or not spec.flag("enableInTreeAutoscaling"):
            return pod_set
        resources = spec.at("autoscalerOptions", "resources").data or _AUTOSCALER
        sidecar = pod_requests(Raw({"containers": [{"resources": resources}]}), Remarks())
        return replace(pod_set, requests=shared({**total((pod_set.requests, sidecar)), PODS: 1}))


def cluster_of(raw: Raw) -> Json | None:
    """None for a RayJob that uses a cluster which is there already."""
    spec, metadata = raw.at("spec"), raw.at("metadata")
    cluster = spec.at(CLUSTER_FIELDS[raw.text("kind")])
    elsewhere = spec.text("managedBy") not in ("", RayClusterAdapter.own_controller)
    if not cluster or spec.at("clusterSelector") or elsewhere:
        return None
    own = {**cluster.data, "suspend": spec.flag("suspend") or cluster.flag("suspend")}
    return {"metadata": {key: metadata.at(key).data for key in ("labels", "annotations")}, "spec": own}


def _replicas(group: Raw) -> int:
    if group.flag("suspend"):
        return 0
    wanted = max(read_count(group, "replicas") or 0, read_count(group, "minReplicas") or 0)
    return wanted if (most := read_count(group, "maxReplicas")) is None else min(wanted, most)


def _hosts(group: Raw) -> int:
    return read_count(group, "numOfHosts") or 1
