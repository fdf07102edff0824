"""Kubeflow's TFJob, PyTorchJob and MPIJob: one template for each role."""

from typing import ClassVar

from webhook.model.raw import Raw
from webhook.workloads.adapter import Adapter, Template, read_count, read_rank

_LABEL = "training.kubeflow.org/"


class KubeflowAdapter(Adapter):
    api_version = "kubeflow.org/v1"
    suspend_path = ("spec", "runPolicy", "suspend")
    volcano_queue_path = ("spec", "runPolicy", "schedulingPolicy", "queue")
    roles_key: ClassVar[str]

    def __init_subclass__(cls) -> None:
        new, old = (f"{each}.?spec.?{cls.roles_key}.orValue({{}})" for each in ("object", "oldObject"))
        cls.cel_templates = f"{new}.map(r, {new}[r].?template.orValue({{}}))".replace("object", "{0}")
        cls.cel_growth = (
            f"{new}.exists(r, !(r in {old}) || {new}[r].?replicas.orValue(1) > {old}[r].?replicas.orValue(1))"
        )

    def templates(self, raw: Raw) -> list[Template]:
        roles = raw.at("spec", self.roles_key)
        found = []
        # Sorted, as the API server stores them.
        for role in sorted(roles.data, key=str):
            spec = roles.at(role)
            replicas = read_count(spec, "replicas")
            found.append(Template(str(role).lower(), 1 if replicas is None else replicas, spec.at("template"), spec))
        return found

    def finished(self, raw: Raw) -> bool:
        return any(
            each.text("type") in ("Succeeded", "Failed") and each.text("status").lower() == "true"
            for each in raw.at("status").each("conditions")
        )

    def rank(self, pod: Raw) -> int | None:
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


class MPIJobAdapter(KubeflowAdapter):
    """The MPI operator's."""

    api_version = "kubeflow.org/v2beta1"
    kind = "MPIJob"
    plural = "mpijobs"
    roles_key = "mpiReplicaSpecs"

    def rank(self, pod: Raw) -> int | None:
        # The index label starts at 1 under runLauncherAsWorker; the name never does.
        _, worker, index = pod.at("metadata").text("name").rpartition("-worker-")
        return read_rank(index) if worker else None


class MPIJobV1Adapter(MPIJobAdapter):
    """The training operator's. A cluster has one of the two, since their definitions share a name."""

    api_version = "kubeflow.org/v1"

    @property
    def resource(self) -> str:
        return "mpijobs.v1.kubeflow.org"
