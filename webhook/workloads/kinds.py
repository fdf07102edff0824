"""The kinds that gpuwarden admits."""

from webhook.model.raw import Json
from webhook.model.workload import Identity
from webhook.workloads import kubeflow
from webhook.workloads.adapter import Adapter
from webhook.workloads.job import JobAdapter
from webhook.workloads.jobset import JobSetAdapter
from webhook.workloads.pod import PodAdapter
from webhook.workloads.volcano_job import VolcanoJobAdapter

POD = PodAdapter()
JOB = JobAdapter()
ADAPTERS: tuple[Adapter, ...] = (
    POD,
    JOB,
    VolcanoJobAdapter(),
    JobSetAdapter(),
    kubeflow.TFJobAdapter(),
    kubeflow.PyTorchJobAdapter(),
    kubeflow.JAXJobAdapter(),
    kubeflow.PaddleJobAdapter(),
    kubeflow.XGBoostJobAdapter(),
    kubeflow.MPIJobAdapter(),
    kubeflow.MPIJobV1Adapter(),
)
BY_RESOURCE = {adapter.resource: adapter for adapter in ADAPTERS}
_BY_TYPE = {f"{adapter.api_version} {adapter.kind}": adapter for adapter in ADAPTERS}


def adapter_for(obj: Json) -> Adapter | None:
    return _BY_TYPE.get(f"{obj.get('apiVersion')} {obj.get('kind')}")


def title_of(identity: Identity) -> str:
    return f"{BY_RESOURCE[identity.resource].kind} {identity.namespace}/{identity.name}"
