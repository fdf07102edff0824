"""Label, annotation and gate names: ours, and the ones of other projects that we read."""

STAMP = "gpuwarden.io/stamp"
# On a job's pod: what /mutate saw of it. While that holds, the API server leaves /validate out.
CHECKED = "gpuwarden.io/checked"
# The marker label. Its value names the pod set that the pod belongs to.
POD_SET = "gpuwarden.io/pod-set"
GATE = "gpuwarden.io/admission"
# "true" on a waiting job object takes it out of line, since suspending it again would change nothing.
HOLD = "gpuwarden.io/hold"
# On a Deployment, a CronJob and their like: who created it.
SUBMITTER = "gpuwarden.io/submitter"
# On a dry run of a pod: a question, which is answered in the refusal.
ASK = "gpuwarden.io/ask"
# On a RayJob that we have suspended, and will resume once its cluster has gone.
EVICTED = "gpuwarden.io/evicted"
# The label of a ControllerRevision that stands for a gang, and the annotations that hold what can change of it.
GANG = "gpuwarden.io/gang"
GANG_SUSPENDED, GANG_COUNTS = "gpuwarden.io/suspended", "gpuwarden.io/counts"

HOSTNAME = "kubernetes.io/hostname"
NAMESPACE_NAME = "kubernetes.io/metadata.name"
BETA_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"
MIRROR_POD = "kubernetes.io/config.mirror"
DEFAULT_SCHEDULER = "default-scheduler"
VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
# Values of that variable which expose no device.
HARMLESS_VISIBLE_DEVICES = ("", "void", "none")

KUEUE_PREFIX = "kueue.x-k8s.io/"
QUEUE = "kueue.x-k8s.io/queue-name"
PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
COMPLETIONS_FOLLOW = "kueue.x-k8s.io/job-completions-equal-parallelism"
TOPOLOGY_PREFIX = "kueue.x-k8s.io/podset-"
REQUIRED_TOPOLOGY = TOPOLOGY_PREFIX + "required-topology"
PREFERRED_TOPOLOGY = TOPOLOGY_PREFIX + "preferred-topology"
UNCONSTRAINED_TOPOLOGY = TOPOLOGY_PREFIX + "unconstrained-topology"
SLICE_TOPOLOGY = TOPOLOGY_PREFIX + "slice-required-topology"
SLICE_SIZE = TOPOLOGY_PREFIX + "slice-size"
SLICE_CONSTRAINTS = TOPOLOGY_PREFIX + "slice-required-topology-constraints"
TOPOLOGY_ANNOTATIONS = (
    REQUIRED_TOPOLOGY,
    PREFERRED_TOPOLOGY,
    UNCONSTRAINED_TOPOLOGY,
    SLICE_TOPOLOGY,
    SLICE_SIZE,
    SLICE_CONSTRAINTS,
)
GROUP_NAME = TOPOLOGY_PREFIX + "group-name"
POD_GROUP = KUEUE_PREFIX + "pod-group-name"
POD_GROUP_SIZE = KUEUE_PREFIX + "pod-group-total-count"
POD_GROUP_INDEX = KUEUE_PREFIX + "pod-group-pod-index"
POD_GROUP_INDEX_LABEL = KUEUE_PREFIX + "pod-group-pod-index-label"
POD_GROUP_FAST = KUEUE_PREFIX + "pod-group-fast-admission"
POD_GROUP_SERVING = KUEUE_PREFIX + "pod-group-serving"
POD_GROUP_RETRIABLE = KUEUE_PREFIX + "retriable-in-group"
POD_GROUP_ANNOTATIONS = (
    POD_GROUP,
    POD_GROUP_SIZE,
    POD_GROUP_INDEX_LABEL,
    POD_GROUP_FAST,
    POD_GROUP_SERVING,
    POD_GROUP_RETRIABLE,
)
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"

LWS_NAME = "leaderworkerset.sigs.k8s.io/name"
LWS_SIZE = "leaderworkerset.sigs.k8s.io/size"
LWS_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"

JOBSET = "jobset.sigs.k8s.io/"
EXCLUSIVE_TOPOLOGY = "alpha.jobset.sigs.k8s.io/exclusive-topology"
NODE_SELECTOR_STRATEGY = "alpha.jobset.sigs.k8s.io/node-selector"

VOLCANO = "volcano"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
# The second is what Volcano writes on the pods of its own Jobs.
VOLCANO_QUEUE_ANNOTATIONS = (VOLCANO_QUEUE, "volcano.sh/queue-name")
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
PREEMPTABLE = "volcano.sh/preemptable"
NUMA_POLICY = "volcano.sh/numa-topology-policy"
NETWORK_MODE = "volcano.sh/network-topology-mode"
NETWORK_TIER = "volcano.sh/network-topology-highest-tier"

CUDA_VERSION = "gpuwarden.io/cuda-version"
CUDA_PTX = "gpuwarden.io/cuda-ptx"
MIN_GPU_MEMORY = "gpuwarden.io/min-gpu-memory"
GPU_ANNOTATIONS = (CUDA_VERSION, CUDA_PTX, MIN_GPU_MEMORY)

TOR_AFFINITY = "tor-affinity"

# Every annotation that can change a decision.
READ_ANNOTATIONS = (
    *TOPOLOGY_ANNOTATIONS,
    GROUP_NAME,
    *VOLCANO_QUEUE_ANNOTATIONS,
    NUMA_POLICY,
    NETWORK_MODE,
    NETWORK_TIER,
    *GPU_ANNOTATIONS,
    MIN_PARALLELISM,
    COMPLETIONS_FOLLOW,
    PREEMPTABLE,
    EXCLUSIVE_TOPOLOGY,
    NODE_SELECTOR_STRATEGY,
    *POD_GROUP_ANNOTATIONS,
    VOLCANO_GROUP,
    LWS_SIZE,
    LWS_EXCLUSIVE,
    GANG_SUSPENDED,
    GANG_COUNTS,
)

PREFERRED_AFFINITY = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED_AFFINITY = "requiredDuringSchedulingIgnoredDuringExecution"
