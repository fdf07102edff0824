"""AdmissionPolicy, the one policy document that is gpuwarden's own."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from webhook.model.raw import quoted
from webhook.model.text import suggestion
from webhook.policy.kinds import DeclaredKind, each_once
from webhook.policy.schema import LabelKey, Name, PolicyDocument, Quantity, Section, matching

API_VERSION = "gpuwarden.io/v1alpha1"

DEFAULT_ACCELERATORS = (
    "nvidia.com/gpu",
    "nvidia.com/gpu.shared",
    "nvidia.com/mig-*",
    "amd.com/gpu",
    "amd.com/*_nps*",
    "habana.ai/gaudi",
    "huawei.com/Ascend*",
    "huawei.com/npu",
    "huawei.com/npu-core",
)
DEFAULT_DEVICE_CLASSES = {
    "gpu.nvidia.com": "nvidia.com/gpu",
    "vfio.gpu.nvidia.com": "nvidia.com/gpu",
    "mig.nvidia.com": "nvidia.com/mig-{profile}",
    "compute-domain-default-channel.nvidia.com": None,
    "compute-domain-daemon.nvidia.com": None,
    "gpu.amd.com": "amd.com/gpu",
    "gaudi.intel.com": "habana.ai/gaudi",
}
DEFAULT_CONTROLLERS = (
    "system:serviceaccount:kube-system:job-controller",
    "system:kube-controller-manager",
    "system:serviceaccount:volcano-system:volcano-controllers",
    "system:serviceaccount:kubeflow:training-operator",
    "system:serviceaccount:kubeflow:mpi-operator",
    "system:serviceaccount:mpi-operator:mpi-operator",
    *(
        f"system:serviceaccount:{namespace}:{name}"
        for namespace in ("jobset-system", "kubeflow-system", "kubeflow")
        for name in ("jobset-controller-manager", "jobset-controller")
    ),
    *(f"system:serviceaccount:{each}:kubeflow-trainer-controller-manager" for each in ("kubeflow-system", "kubeflow")),
    # Not in `default`, where KubeRay's quick start puts it: users could make that account themselves.
    *(f"system:serviceaccount:{each}:kuberay-operator" for each in ("ray-system", "kuberay-system")),
    "system:serviceaccount:lws-system:lws-controller-manager",
)
# NVIDIA's device plugin sets NVIDIA_VISIBLE_DEVICES, and these are where its documented installs put it.
DEFAULT_EXEMPT_NAMESPACES = ("kube-system", "gpu-operator", "nvidia-gpu-operator", "nvidia-device-plugin")
# HAMi's parameters, which its scheduler reads and no node lists.
DEFAULT_IGNORED_RESOURCES = (
    "nvidia.com/gpumem",
    "nvidia.com/gpumem-percentage",
    "nvidia.com/gpucores",
    "nvidia.com/priority",
)
DEFAULT_TRANSIENT_TAINTS = (
    "startup-taint.cluster-autoscaler.kubernetes.io/*",
    "status-taint.cluster-autoscaler.kubernetes.io/*",
    "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/unregistered",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "node.cluster.x-k8s.io/uninitialized",
    "readiness.k8s.io/*",
    "*/agent-not-ready",
    "cni.istio.io/not-ready",
)
# How many chips one pod may ask for on each kind of Ascend server.
DEVICE_COUNT_PRESETS = {
    "Ascend910": (1, 2, 4, 8),
    "Ascend910Half": (1, 2, 4),
    "AscendA2": tuple(range(1, 9)),
    "AscendA2Box16": (*range(1, 9), *range(10, 17, 2)),
    "AscendA3": (1, *range(2, 17, 2)),
}


def _preset_or_counts(value: object) -> object:
    if isinstance(value, str) and value not in DEVICE_COUNT_PRESETS:
        close, known = suggestion(value, DEVICE_COUNT_PRESETS), ", ".join(DEVICE_COUNT_PRESETS)
        raise ValueError(f"{quoted(value)} is not a preset{close}; use a list of counts, or one of {known}")
    return DEVICE_COUNT_PRESETS[value] if isinstance(value, str) else value


def _none_is_empty(value: object) -> object:
    return {} if value is None else value


def _version_text(value: object) -> object:
    return {"1": "1.0", "2": "2.0"}.get(str(value), str(value))


Mode = Literal["Enforce", "Check", "Audit"]
ClassResource = Annotated[
    str, matching(r"[-a-z0-9.]+/([-A-Za-z0-9_.]|\{[A-Za-z0-9_]+\})+", "a resource such as vendor.com/gpu")
]
ResourcePattern = Annotated[
    str, matching(r"[-a-z0-9.*]+/[-A-Za-z0-9_.*]+", "a resource pattern such as vendor.com/gpu-*")
]
TaintPattern = Annotated[str, matching(r"[-A-Za-z0-9_./*]{1,317}", "a taint's key, or a pattern such as vendor.com/*")]

Seconds = Annotated[int, Field(ge=0, lt=2**31)]
Duration = Annotated[int, Field(ge=1, lt=2**31)]
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Strategy = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]


class UserFairness(Section):
    half_life_seconds: Duration = 7 * 24 * 3600


class Behaviour(Section):
    nullable = (
        "reserve_after_seconds",
        "default_runtime_seconds",
        "max_runtime_seconds",
        "max_priority",
        "pods_ready_timeout_seconds",
        "user_fairness",
        "per_user",
    )

    over_quota: Literal["Reject", "Wait"] = "Reject"
    no_room: Literal["Wait", "Reject", "Admit"] = "Wait"
    impossible: Literal["Reject", "Wait"] = "Reject"
    pin: Literal["Host", "Domain", "Flavor"] = "Host"
    scheduler_name: Name | None = None
    runtime_class_name: Name | None = None
    numa_policy: Literal["none", "best-effort", "restricted", "single-numa-node", "Auto"] | None = None
    # For a container that asks for several GPUs where each is a replica of a shared one.
    time_slicing: Literal["Warn", "Reject"] = "Warn"
    # Only for a Volcano Queue, which lists none itself.
    flavors: tuple[Name, ...] | None = None
    reserve_after_seconds: Seconds | None = 3600
    default_runtime_seconds: Duration | None = None
    max_runtime_seconds: Duration | None = None
    max_priority: Priority | None = None
    pods_ready_timeout_seconds: Duration | None = None
    per_user: Annotated[dict[LabelKey, Quantity], BeforeValidator(_none_is_empty)] = Field(default_factory=dict)
    user_fairness: UserFairness | None = None
    created_suspended: Literal["Hold", "Queue"] = "Hold"

    def overridden_by(self, other: "Behaviour") -> "Behaviour":
        return self.model_copy(update={name: getattr(other, name) for name in other.model_fields_set})


class NamespaceSettings(Section):
    mode: Mode


class FlavorSettings(Section):
    autoscaled: bool = False
    device_counts: Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(_preset_or_counts)] = ()
    cuda_forward_compatible: bool = False


class Ascend(Section):
    nslb_version: Annotated[Literal["1.0", "2.0"], BeforeValidator(_version_text)] = "1.0"
    shared_tor_num: int = Field(default=2, ge=1, le=2)
    # Without it, switches are read from the ConfigMap kube-system/basic-tor-node-cm.
    switch_label: LabelKey | None = None
    preset_virtual_device: bool | None = None


class Volcano(Section):
    # As the allocate action of Volcano's scheduler is configured.
    predicate_error_cache_enable: bool = True


class Repair(Section):
    stuck_after_seconds: int = Field(default=120, ge=1)
    force_delete_after_seconds: int | None = Field(default=None, ge=2, le=3600)


class FairSharing(Section):
    strategies: tuple[Strategy, ...] = Field(
        default=("LessThanOrEqualToFinalShare", "LessThanInitialShare"), min_length=1, max_length=2
    )


class Preemption(Section):
    enabled: bool = False
    min_runtime_seconds: Seconds = 0
    bare_pods: bool = False
    fair_sharing: FairSharing | None = None
    # Counted from the end of a victim's grace period.
    stuck_after_seconds: Duration = 60


class Settings(Section):
    mode: Mode = "Enforce"
    namespaces: dict[Name, NamespaceSettings] = Field(default_factory=dict)
    exempt_namespaces: tuple[Name, ...] = DEFAULT_EXEMPT_NAMESPACES
    unqueued: Literal["Reject", "Allow"] = "Reject"
    accelerators: tuple[ResourcePattern, ...] = Field(default=DEFAULT_ACCELERATORS, min_length=1)
    ignored_resources: tuple[ResourcePattern, ...] = DEFAULT_IGNORED_RESOURCES
    transient_taints: tuple[TaintPattern, ...] = DEFAULT_TRANSIENT_TAINTS
    extended_resource_toleration: bool = False
    device_claims: Literal["Warn", "Reject", "Count"] = "Warn"
    device_classes: dict[Name, ClassResource | None] = Field(default_factory=dict)
    trusted_controllers: tuple[str, ...] = DEFAULT_CONTROLLERS
    kinds: Annotated[tuple[DeclaredKind, ...], Field(max_length=16), AfterValidator(each_once)] = ()
    preemption: Preemption = Field(default_factory=Preemption)
    repair: Repair = Field(default_factory=Repair)
    ascend: Ascend = Field(default_factory=Ascend)
    volcano: Volcano = Field(default_factory=Volcano)
    defaults: Behaviour = Field(default_factory=Behaviour)
    queues: dict[Name, Behaviour] = Field(default_factory=dict)
    flavors: dict[Name, FlavorSettings] = Field(default_factory=dict)

    @property
    def class_resources(self) -> dict[str, str | None]:
        """Added to the defaults, so that naming one class makes no other free."""
        return DEFAULT_DEVICE_CLASSES | self.device_classes


class AdmissionPolicy(PolicyDocument):
    spec: Settings = Field(default_factory=Settings)
