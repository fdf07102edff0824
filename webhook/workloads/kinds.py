"""The kinds that gpuwarden admits: its own, and those that a policy describes."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from webhook.model.raw import Json
from webhook.model.workload import GANG_RESOURCE, Identity, Owner, gang_kind
from webhook.policy.compiled import Policy
from webhook.policy.kinds import DeclaredKind
from webhook.workloads.adapter import Adapter
from webhook.workloads.declared import DeclaredAdapter
from webhook.workloads.gang import GangAdapter, is_gang
from webhook.workloads.job import JobAdapter
from webhook.workloads.jobset import JobSetAdapter
from webhook.workloads.kubeflow import KUBEFLOW
from webhook.workloads.pod import PodAdapter
from webhook.workloads.ray import CLUSTER_FIELDS, RayClusterAdapter
from webhook.workloads.volcano_job import VolcanoJobAdapter

POD, JOB, JOBSET, RAY_CLUSTER, GANG = PodAdapter(), JobAdapter(), JobSetAdapter(), RayClusterAdapter(), GangAdapter()
# Kinds that are not admitted themselves, and make what is. One of these is checked at its create.
OPERATOR_TYPES = (
    ("trainer.kubeflow.org/v1alpha1", "TrainJob"),
    *((RAY_CLUSTER.api_version, kind) for kind in CLUSTER_FIELDS),
    ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"),
)


class Kinds:
    def __init__(self, adapters: Iterable[Adapter]) -> None:
        self.by_resource = {each.resource: each for each in adapters}
        self._by_type = {f"{each.api_version} {each.kind}": each for each in self}
        self._jobs = {(group, each.kind) for each in self if not each.is_pod for group in (each.group, "")}

    def __iter__(self) -> Iterator[Adapter]:
        return iter(self.by_resource.values())

    def adapter_for(self, obj: Json) -> Adapter | None:
        adapter = self._by_type.get(f"{obj.get('apiVersion')} {obj.get('kind')}")
        return None if adapter is GANG and not is_gang(obj) else adapter

    @property
    def submitted(self) -> list[Adapter]:
        """All but the one that we create ourselves."""
        return [each for each in self if each is not GANG]

    def is_job(self, owner: Owner | None) -> bool:
        """Whether an owner is of a kind that pays for its pods."""
        return owner is not None and (owner.api_version.rpartition("/")[0], owner.kind) in self._jobs


BUILT_IN = Kinds((POD, JOB, VolcanoJobAdapter(), JOBSET, *KUBEFLOW, RAY_CLUSTER, GANG))


def kinds_of(policy: Policy) -> Kinds:
    return _with_declared(policy.settings.kinds)


def is_built_in(declared: DeclaredKind) -> bool:
    """Such a description is passed over, so that a policy goes on loading when a release learns its kind."""
    types = (*((each.api_version, each.kind) for each in BUILT_IN), *OPERATOR_TYPES)
    return any((version.partition("/")[0], kind) == (declared.group, declared.kind) for version, kind in types)


@lru_cache(maxsize=8)
def _with_declared(declared: tuple[DeclaredKind, ...]) -> Kinds:
    return Kinds((*BUILT_IN, *(_adapter_of(each) for each in declared if not is_built_in(each))))


# The same one for as long as its description is the same, so that its objects need not be read again.
_adapter_of = lru_cache(maxsize=256)(DeclaredAdapter)


def kind_of(identity: Identity) -> str:
    """The kind that people know it by."""
    if identity.resource == GANG_RESOURCE:
        return gang_kind(identity.name)
    adapter = BUILT_IN.by_resource.get(identity.resource)
    return adapter.kind if adapter else identity.resource.partition(".")[0]


def title_of(identity: Identity) -> str:
    return f"{kind_of(identity)} {identity.namespace}/{identity.shown_name}"
