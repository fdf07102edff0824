"""Kubeflow's training jobs: one template for each role."""

from dataclasses import replace
from typing import ClassVar

from webhook.model.raw import Raw
from webhook.model.workload import PodSet
from webhook.workloads.adapter import Adapter, Template, read_count, read_rank
from webhook.workloads.exclusive import BURSTABLE_BY, as_burstable
from webhook.workloads.requests import Remarks

_LABEL = "training.kubeflow.org/"
_WORKER = "Worker"
_TRAINING_OPERATOR = "kubeflow.org/training-operator"


class KubeflowAdapter(Adapter):
    api_version = "kubeflow.org/v1"
    suspend_path = ("spec", "runPolicy", "suspend")
    volcano_queue_path = ("spec", "runPolicy", "schedulingPolicy", "queue")
    managed_by_path = ("spec", "runPolicy", "managedBy")
    own_controller = _TRAINING_OPERATOR
    roles_key: ClassVar[str]
    # The workers of a job that gives no number. Every other role then has one pod.
    default_workers: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        new, old = (f"{each}.?spec.?{cls.roles_key}.orValue({{}})" for each in ("object", "oldObject"))
        cls.cel_templates = f"{new}.map(r, {new}[r].?template.orValue({{}}))".replace("object", "{0}")
        default = "1" if cls.default_workers == 1 else f"r == '{_WORKER}' ? {cls.default_workers} : 1"
        count = f"[r].?replicas.orValue({default})"
        cls.cel_growth = f"{new}.exists(r, !(r in {old}) || {new}{count} > {old}{count})"

    def templates(self, raw: Raw) -> list[Template]:
        roles = raw.at("spec", self.roles_key)
        found = []
        # Sorted, as the API server stores them.
        for role in sorted(roles.data, key=str):
            spec = roles.at(role)
            if (replicas := read_count(spec, "replicas")) is None:
                replicas = self.default_workers if role == _WORKER else 1
            found.append(Template(str(role).lower(), replicas, spec.at("template"), spec))
        return found

    def finished(self, raw: Raw) -> bool:
        return any(
            each.text("type") in ("Succeeded", "Failed") and each.text("status").lower() == "true"
            for each in raw.at("status").each("conditions")
        )

    def rank(self, pod: Raw, count: int) -> int | None:
        return read_rank(pod.at("metadata", "labels").text(_LABEL + "replica-index"))

    def priority_class(self, raw: Raw, template: Template) -> str:
        of_job = raw.at("spec", "runPolicy", "schedulingPolicy").text("priorityClass")
        return of_job or super().priority_class(raw, template)


class TFJobAdapter(KubeflowAdapter):
    kind = "TFJob"
    plural = "tfjobs"
    roles_key = "tfReplicaSpecs"


class PyTorchJobAdapter(KubeflowAdapter):
    kind = "PyTorchJob"
    plural = "pytorchjobs"
    roles_key = "pytorchReplicaSpecs"

    def refined(self, raw: Raw, template: Template, pod_set: PodSet, remarks: Remarks) -> PodSet:
        """Workers wait for their master in an added init container, whose requests are below its limits."""
        has_master = any(str(role).lower() == "master" for role in raw.at("spec", self.roles_key).data)
        # Pod-level resources alone decide the class of a pod that has them.
        by_containers = pod_set.guaranteed and not template.raw.at("spec", "resources")
        if not (has_master and template.name == "worker" and by_containers):
            return pod_set
        burstable = replace(pod_set, guaranteed=False, exclusive=as_burstable(pod_set.exclusive))
        return burstable.with_plugin(BURSTABLE_BY, "init-pytorch")


class JAXJobAdapter(KubeflowAdapter):
    kind = "JAXJob"
    plural = "jaxjobs"
    roles_key = "jaxReplicaSpecs"


class PaddleJobAdapter(KubeflowAdapter):
    kind = "PaddleJob"
    plural = "paddlejobs"
    roles_key = "paddleReplicaSpecs"


class XGBoostJobAdapter(KubeflowAdapter):
    kind = "XGBoostJob"
    plural = "xgboostjobs"
    roles_key = "xgbReplicaSpecs"


class MPIJobAdapter(KubeflowAdapter):
    """The MPI operator's."""

    api_version = "kubeflow.org/v2beta1"
    kind = "MPIJob"
    plural = "mpijobs"
    roles_key = "mpiReplicaSpecs"
    default_workers = 0
    own_controller = "kubeflow.org/mpi-operator"

    def rank(self, pod: Raw, count: int) -> int | None:
        # The index label starts at 1 under runLauncherAsWorker; the name never does.
        _, worker, index = pod.at("metadata").text("name").rpartition("-worker-")
        return read_rank(index) if worker else None


class MPIJobV1Adapter(MPIJobAdapter):
    """The training operator's. A cluster has one of the two, since their definitions share a name."""

    api_version = "kubeflow.org/v1"
    own_controller = _TRAINING_OPERATOR

    @property
    def resource(self) -> str:
        return "mpijobs.v1.kubeflow.org"
