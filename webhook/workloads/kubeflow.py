"""Kubeflow's training jobs: one template for each role."""

from dataclasses import replace

from webhook.model.raw import Raw
from webhook.model.workload import PodSet
from webhook.policy.kinds import DeclaredKind, PodSetPaths
from webhook.workloads.adapter import Template, read_rank
from webhook.workloads.declared import DescribedAdapter
from webhook.workloads.exclusive import BURSTABLE_BY, as_burstable
from webhook.workloads.requests import Remarks

_WORKER = "Worker"
# The field of each kind's spec that has its roles.
_ROLES = {
    "TFJob": "tfReplicaSpecs",
    "PyTorchJob": "pytorchReplicaSpecs",
    "JAXJob": "jaxReplicaSpecs",
    "PaddleJob": "paddleReplicaSpecs",
    "XGBoostJob": "xgbReplicaSpecs",
    "MPIJob": "mpiReplicaSpecs",
}


class KubeflowAdapter(DescribedAdapter):
    managed_by_path = ("spec", "runPolicy", "managedBy")
    own_controller = "kubeflow.org/training-operator"

    def __init__(self, kind: str, version: str = "v1") -> None:
        described = {
            "apiVersion": f"kubeflow.org/{version}",
            "kind": kind,
            "plural": f"{kind.lower()}s",
            "podSets": [{"map": f"spec.{_ROLES[kind]}", "template": "template", "count": "replicas"}],
            "suspend": "spec.runPolicy.suspend",
            "finished": {"conditions": ["Succeeded", "Failed"]},
            "rankLabel": "training.kubeflow.org/replica-index",
            "priorityClass": "spec.runPolicy.schedulingPolicy.priorityClass",
            "volcanoQueue": "spec.runPolicy.schedulingPolicy.queue",
        }
        super().__init__(DeclaredKind.model_validate(described))

    def cel_map(self, paths: PodSetPaths) -> str:
        """The same text for every kind, so that the API server compiles one case for them all."""
        return f".?spec[?{_ROLES}[object.kind]]"


class PyTorchJobAdapter(KubeflowAdapter):
    resizes_unseen = True

    def __init__(self) -> None:
        super().__init__("PyTorchJob")

    def is_elastic(self, raw: Raw) -> bool:
        return raw.at("spec").data.get("elasticPolicy") is not None

    def refined(self, raw: Raw, template: Template, pod_set: PodSet, remarks: Remarks) -> PodSet:
        """Workers wait for their master in an added init container, whose requests are below its limits."""
        has_master = any(each.name == "master" for each in self.templates(raw))
        # Pod-level resources alone decide the class of a pod that has them.
        by_containers = pod_set.guaranteed and not template.raw.at("spec", "resources")
        if not (has_master and template.name == "worker" and by_containers):
            return pod_set
        burstable = replace(pod_set, guaranteed=False, exclusive=as_burstable(pod_set.exclusive))
        return burstable.with_plugin(BURSTABLE_BY, "init-pytorch")


class MPIJobAdapter(KubeflowAdapter):
    """The MPI operator's."""

    own_controller = "kubeflow.org/mpi-operator"

    def default_count(self, paths: PodSetPaths, name: str) -> int:
        return 0 if name == _WORKER else 1

    def cel_default_count(self, paths: PodSetPaths) -> str:
        return f"r == '{_WORKER}' ? 0 : 1"

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        # The index label starts at 1 under runLauncherAsWorker; the name never does.
        _, worker, index = pod.at("metadata").text("name").rpartition("-worker-")
        return read_rank(index) if worker else None


class MPIJobV1Adapter(MPIJobAdapter):
    """The training operator's. A cluster has one of the two, since their definitions share a name."""

    own_controller = KubeflowAdapter.own_controller

    @property
    def resource(self) -> str:
        return "mpijobs.v1.kubeflow.org"


KUBEFLOW = (
    KubeflowAdapter("TFJob"),
    PyTorchJobAdapter(),
    KubeflowAdapter("JAXJob"),
    KubeflowAdapter("PaddleJob"),
    KubeflowAdapter("XGBoostJob"),
    MPIJobAdapter("MPIJob", "v2beta1"),
    MPIJobV1Adapter("MPIJob"),
)
