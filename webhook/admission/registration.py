"""The two webhook configurations. Their conditions keep all other work away, even while we are down."""

from collections.abc import Callable, Mapping

from webhook.admission.checked import is_unchanged
from webhook.admission.submitters import CONTROLLER_MANAGER, SYSTEM_ACCOUNTS
from webhook.model import keys
from webhook.model.devices import CLASS_PREFIX
from webhook.model.raw import Json
from webhook.model.watched import WatchedKind
from webhook.mutation.additions import ANNOTATIONS
from webhook.policy.compiled import Policy
from webhook.policy.settings import Settings
from webhook.state.claims import CLAIMS
from webhook.state.owners import CONTROLLER_KINDS
from webhook.workloads.adapter import Adapter
from webhook.workloads.controllers import CEL_TEMPLATES, CONTROLLER_TYPES, ROLLING_KINDS
from webhook.workloads.declared import cel_path
from webhook.workloads.kinds import GANG, POD, Kinds, kinds_of

DEFAULT_NAME = "gpuwarden"
TIMEOUT_SECONDS = 15
API_VERSION = "admissionregistration.k8s.io/v1"
KINDS = {"mutate": "MutatingWebhookConfiguration", "validate": "ValidatingWebhookConfiguration"}

# AKS would add to the namespaceSelector, and so let a namespace's labels take it out of our sight.
_ANNOTATIONS = {"admissions.enforcer/disabled": "true"}

_STAMP = f"{{0}}.?metadata.?annotations[?'{keys.STAMP}'].orValue('')"
_SUBMITTER = f"{{0}}.?metadata.?annotations[?'{keys.SUBMITTER}'].orValue('')"
_TYPE = "object.apiVersion + '/' + object.kind"
_IS_CONTROLLER = f"{_TYPE} in {['/'.join(each) for each in CONTROLLER_TYPES]}"
_IS_CLAIM = f"{_TYPE} == '{CLAIMS.api_version}/{CLAIMS.kind}'"
# No other kind of the core group is registered.
_IS_POD, _IS_CREATE = "object.apiVersion == 'v1'", "request.operation == 'CREATE'"
# Not the policy's own list, so that the chart need not read that. /mutate goes by the policy.
_SPARED = sorted(Settings().trusted_controllers)
_RESERVES = "object.?status.?reservedFor.orValue([]).exists(n, !(n in oldObject.?status.?reservedFor.orValue([])))"
_MIN_MEMBER = f"{{0}}.?metadata.?annotations[?'{keys.MIN_MEMBER}'].orValue('')"
_QUEUE = " + '/' + ".join(
    f"{{0}}.?metadata.?{field}[?'{key}'].orValue('')"
    for field, key in (("labels", keys.QUEUE), *(("annotations", key) for key in keys.VOLCANO_QUEUE_ANNOTATIONS))
)
_CONTAINERS = "[t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null)"
_MARKS = "[t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})]"
_RESOURCES = "[c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})]"
_OVERHEAD = "t.?spec.?overhead.orValue({})"

# The API server fails a request whose condition costs more than 1,000,000. Costs are upper bounds in its units, and
# the counts keep adding them up cheap.
_COST_BUDGET = 900_000
_TEMPLATE_COST, _KEY_COST, _CONTAINER_COST, _NAME_COST = 600, 45, 300, 100
_COST_OF_ENV = "40 * size(c.?env.orValue([]))"
_MAX_TEMPLATES, _MAX_CONTAINERS, _MAX_SEARCHED_KEYS, _MAX_PLAIN_NAMES = 1000, 3000, 32, 6

# Fields of a template that an update may drop and that we must then put back.
_RESTORED = (
    f"?metadata.?labels[?'{keys.POD_SET}'].orValue('')",
    *(f"?metadata.?annotations[?'{key}'].orValue('')" for key in ANNOTATIONS),
    "?spec.?nodeSelector.orValue({})",
    "?spec.?tolerations.orValue([])",
    "?spec.?affinity.orValue({})",
    "?spec.?schedulerName.orValue('')",
    "?spec.?runtimeClassName.orValue('')",
)


def configurations(policy: Policy, url: str, ca_bundle: str, name: str = DEFAULT_NAME) -> list[Json]:
    return [
        {
            "apiVersion": API_VERSION,
            "kind": kind,
            "metadata": {
                "name": name,
                "labels": {"app.kubernetes.io/name": "gpuwarden"},
                "annotations": dict(_ANNOTATIONS),
            },
            "webhooks": [
                {
                    "name": f"{phase}.gpuwarden.io",
                    "admissionReviewVersions": ["v1"],
                    "clientConfig": {"url": f"{url.rstrip('/')}/{phase}", "caBundle": ca_bundle},
                    "failurePolicy": "Fail",
                    "sideEffects": "NoneOnDryRun",
                    "timeoutSeconds": TIMEOUT_SECONDS,
                    **({"reinvocationPolicy": "IfNeeded"} if phase == "mutate" else {}),
                    **scope(policy, phase),
                }
            ],
        }
        for phase, kind in KINDS.items()
    ]


def scope(policy: Policy, phase: str, *, with_mutate: bool = True) -> Json:
    """The fields that follow the policy. Only /mutate keeps users from marking their own pods as checked."""
    conditions = _conditions(policy, phase)
    if phase == "validate" and with_mutate:
        conditions["unchecked"] = (
            f"!({_IS_POD} && {_IS_CREATE} && request.userInfo.?username.orValue('') in {_SPARED} &&\n"
            f"{is_unchanged(_exposed_by('c'))})"
        )
    exempt = {"key": keys.NAMESPACE_NAME, "operator": "NotIn", "values": sorted(policy.exempt_namespaces)}
    rules = [_rule(each, [each.plural], ["CREATE", "UPDATE"]) for each in kinds_of(policy)]
    if phase == "validate":
        rules.append(_rule(POD, ["pods/resize", "pods/ephemeralcontainers"], ["UPDATE"]))
        rules += [ALLOCATIONS_RULE] if policy.settings.device_claims == "Count" else []
    else:
        rules += [_rule(each, [each.plural], ["CREATE", "UPDATE"]) for each in CONTROLLER_KINDS.values()]
    return {
        "rules": rules,
        "namespaceSelector": {"matchExpressions": [exempt]},
        "matchConditions": [{"name": name, "expression": text} for name, text in conditions.items()],
    }


def is_foreign(expression: Json) -> bool:
    """Whether someone else added it to the namespaceSelector, as AKS does again whenever it is removed."""
    return expression.get("key") != keys.NAMESPACE_NAME


def _rule(adapter: Adapter | WatchedKind, resources: list[str], operations: list[str]) -> Json:
    return {
        "apiGroups": [adapter.group],
        "apiVersions": [adapter.api_version.rpartition("/")[2]],
        "operations": operations,
        "resources": resources,
        "scope": "Namespaced",
    }


ALLOCATIONS_RULE = _rule(CLAIMS, [f"{CLAIMS.plural}/status"], ["UPDATE"])


def _conditions(policy: Policy, phase: str) -> dict[str, str]:
    """Each is true of the requests that it is not about. The time to compile one grows with the square of its size."""
    kinds = kinds_of(policy)
    is_gang = f"{_TYPE} == '{GANG.api_version}/{GANG.kind}'"
    is_other = f"!({_IS_POD}) && ({is_gang} || {_IS_CONTROLLER if phase == 'mutate' else _IS_CLAIM})"
    stamped = f"{_STAMP.format('oldObject')} != ''"
    parts = f"[dyn(object)] + ({_IS_POD} ? [] : {_templates(kinds, 'object')})"
    governed = _governed(policy, parts, f"!({_IS_POD}) && {_by_kind(kinds, _asks_outside_templates)}")
    ephemeral = (
        f"[object.spec.?ephemeralContainers.orValue([])].exists(cs, size(cs) > {_MAX_CONTAINERS} ||\n"
        f"  cs.map(c, {_CONTAINER_COST} + {_COST_OF_ENV}).sum() > {_COST_BUDGET} || {_exposes('cs')})"
    )
    question = f"request.?dryRun.orValue(false) && object.?metadata.?annotations[?'{keys.ASK}'].hasValue()"
    plain = _plainly_governed(policy) + f" ||\n{question}" * (phase == "mutate")
    sub_resource = "request.?subResource.orValue('')"
    return {
        "governed": (
            f"{is_other} ||\n({_IS_CREATE} && ({plain}) ||\n"
            f"({sub_resource} == 'ephemeralcontainers' ? {ephemeral} :\n"
            f"!({_IS_CREATE} || {sub_resource} == 'resize' || {_differs(_QUEUE)}) ||\n"
            f"!({_IS_CREATE}) && {stamped} ||\n{governed}))"
        ),
        "changed": (
            f"{_IS_CREATE} || {is_other} || {sub_resource} != '' || {_differs(_QUEUE)} ||\n"
            f"{_differs(_STAMP)} || {stamped} &&\n({_by_kind(kinds, _asks_for_more)} ||\n{_drops_our_fields(kinds)})"
        ),
        "gang": f"{_IS_POD} || !({is_gang}) || {_is_news_of_a_gang()}",
        **(
            {"controller": f"{_IS_POD} || !({_IS_CONTROLLER}) || {_needs_its_submitter(policy)}"}
            if phase == "mutate"
            else {"allocation": f"{_IS_POD} || !({_IS_CLAIM}) || {_RESERVES}"}
        ),
    }


def _plainly_governed(policy: Policy) -> str:
    """CEL for the commonest new workloads, which need no scan: a job's pod, and a first container with a GPU."""
    spec = "(object.kind == 'Job' ? object.spec.?template.?spec : object.?spec)"
    return (
        f"object.?metadata.?labels[?'{keys.POD_SET}'].hasValue() ||\n"
        f"object.?metadata.?annotations[?'{keys.STAMP}'].hasValue() ||\n"
        f"object.apiVersion in ['v1', 'batch/v1'] &&\n"
        f"[{spec}.?containers[?0].?resources.?limits.orValue({{}})].exists(m, size(m) <= {_MAX_PLAIN_NAMES} &&\n"
        f"  m.exists(r, r.matches('{policy.accelerator_pattern.pattern}') && string(m[r]) != '0'))"
    )


def _is_news_of_a_gang() -> str:
    """CEL for a ControllerRevision. Only those with our label are ours."""
    labelled = f"{{0}}.?metadata.?labels[?'{keys.GANG}'].hasValue()"
    controlled = "{0}.?metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
    changes = (labelled, controlled, _STAMP, f"{{0}}{cel_path(GANG.suspend_path)}.orValue('')")
    return f"{labelled.format('object')} && (request.operation == 'CREATE' ||\n{' || '.join(map(_differs, changes))})"


def _needs_its_submitter(policy: Policy) -> str:
    """CEL for a Deployment, a CronJob or their like. Scaling one, and what its controller writes, must not need us."""
    user = "request.userInfo.?username.orValue('')"
    system = (
        f"{user} == '{CONTROLLER_MANAGER}' || {user}.startsWith('{SYSTEM_ACCOUNTS}') && {user}.endsWith('-controller')"
    )
    templates = _cases({"/".join(each): f"dyn({CEL_TEMPLATES[each[1]]})" for each in CONTROLLER_TYPES})
    # Its runtime may have the GPUs.
    governed = _governed(policy, f"[dyn(object)] + {templates.replace('{0}', 'object')}", "object.kind == 'TrainJob'")
    size = "{0}.?spec.?leaderWorkerTemplate.?size.orValue(1)"
    rolls, both = (
        f"object.kind in {list(ROLLING_KINDS)}",
        f"[oldObject, object].map(u, {templates.replace('{0}', 'u')})",
    )
    return (
        f"!({system}) && (\n"
        f"(request.operation == 'CREATE' ? {_SUBMITTER.format('object')} != '' : {_differs(_SUBMITTER)}) ||\n"
        f"(request.operation == 'CREATE' || {rolls} && {_differs(size)} ||\n"
        f"({_SUBMITTER.format('oldObject')} == '' || {rolls}) && [{both}].exists(both, both[0] != both[1])) &&\n"
        f"{governed})"
    )


def _by_kind(kinds: Kinds, expression: Callable[[Adapter], str]) -> str:
    return _cases({f"{each.api_version}/{each.kind}": expression(each) for each in kinds.submitted})


def _cases(by_type: Mapping[str, str]) -> str:
    """The last case needs no test of its own."""
    types: dict[str, list[str]] = {}
    for name, text in by_type.items():
        types.setdefault(text, []).append(name)
    *most, last = types
    cases = (f"{_TYPE} in {types[text]} ? {text} :\n" for text in most)
    return f"({''.join(cases)}{last})"


def _templates(kinds: Kinds, obj: str) -> str:
    return _by_kind(kinds, lambda each: f"dyn({each.cel_templates.replace('{0}', obj)})")


def _asks_outside_templates(adapter: Adapter) -> str:
    cases = [adapter.cel_requests]
    if path := adapter.volcano_queue_path:
        cases.append(f"!(object{cel_path(path)}.orValue('') in ['', 'default'])")
    return f"({' || '.join(cases)})"


def _governed(policy: Policy, parts: str, outside_templates: str) -> str:
    """CEL for an object that is our business, or too large for the API server to tell. Then we do."""
    pattern = f"'{policy.accelerator_pattern.pattern}'"
    device = f"(r.matches({pattern}) || r.startsWith('{CLASS_PREFIX}'))"
    accelerator = f"m.exists(r, !(r in ['cpu', 'memory']) && {device} && string(m[r]) != '0')"
    return (
        f"[{parts}].exists(ts,\n"
        f"  size(ts) > {_MAX_TEMPLATES} ||\n"
        f"  ts.map(t, {_CONTAINERS}.map(cs, size(cs)).sum()).sum() > {_MAX_CONTAINERS} ||\n"
        f"  {_cost_of_scan(pattern)} > {_COST_BUDGET} ||\n"
        "  ts.exists(t,\n"
        f"    {_MARKS}.exists(m,\n{_marked()}) ||\n"
        "    size(t.?spec.?resourceClaims.orValue([])) > 0 ||\n"
        f"    [{_OVERHEAD}].exists(m, {accelerator}) ||\n"
        f"    {_CONTAINERS}.exists(cs,\n"
        f"      cs.exists(c, {_RESOURCES}.exists(m,\n"
        f"        {accelerator})) ||\n"
        f"      {_exposes('cs')})) ||\n"
        f"  {outside_templates})"
    )


def _marked() -> str:
    """CEL for labels or annotations `m` that ask for us. Keys are looked up; only a small map is searched for slips."""
    present = (keys.STAMP, keys.POD_SET, keys.QUEUE, keys.POD_GROUP, *keys.TOPOLOGY_ANNOTATIONS, keys.GROUP_NAME)
    harmless = {**dict.fromkeys(keys.VOLCANO_QUEUE_ANNOTATIONS, "default"), keys.NUMA_POLICY: "none"}
    cases = (
        *(f"'{key}' in m" for key in (*present, keys.NETWORK_MODE, keys.NETWORK_TIER)),
        *(f"!(m[?'{key}'].orValue('') in ['', '{value}'])" for key, value in harmless.items()),
        f"size(m) <= {_MAX_SEARCHED_KEYS} && m.exists(k, k.startsWith('{keys.TOPOLOGY_PREFIX}'))",
    )
    return " ||\n".join(f"      {each}" for each in cases)


def _cost_of_scan(pattern: str) -> str:
    """CEL for the most that a look at the templates `ts` can cost."""
    # A match costs a quarter of the pattern's length for each 10 characters of a name, which has at most 317.
    names = f"(size(m) - ('cpu' in m ? 1 : 0) - ('memory' in m ? 1 : 0)) * (8 * size({pattern}) + {_NAME_COST})"
    return (
        f"ts.map(t, {_TEMPLATE_COST} + [{_OVERHEAD}].map(m, {names})[0] +\n"
        f"    {_MARKS}.map(m,\n      size(m) <= {_MAX_SEARCHED_KEYS} ? {_KEY_COST} * size(m) : 0).sum() +\n"
        f"    {_CONTAINERS}.map(cs, cs.map(c, {_CONTAINER_COST} + {_COST_OF_ENV} +\n"
        f"      {_RESOURCES}.map(m, {names}).sum()).sum()).sum()).sum()"
    )


def _exposes(containers: str) -> str:
    return f"{containers}.exists(c, {_exposed_by('c')})"


def _exposed_by(container: str) -> str:
    harmless = ", ".join(f"'{value}'" for value in keys.HARMLESS_VISIBLE_DEVICES)
    return (
        f"{container}.?env.orValue([]).exists(e, e.name == '{keys.VISIBLE_DEVICES}' && "
        f"(has(e.valueFrom) || !(e.?value.orValue('') in [{harmless}])))"
    )


def _asks_for_more(adapter: Adapter) -> str:
    """CEL for an update that resumes or grows. Finalizers, labels and scaling down must not need us."""
    if adapter.is_pod:
        gated = f"{{0}}.spec.?schedulingGates.orValue([]).exists(g, g.name == '{keys.GATE}')"
        cases = [_differs(gated)]
    else:
        cases = [adapter.cel_growth]
    if adapter.suspend_path:
        suspended = f"{{0}}{cel_path(adapter.suspend_path)}.orValue(false)"
        cases.append(f"{suspended.format('oldObject')} && !{suspended.format('object')}")
    return f"({' || '.join(cases)})"


def _drops_our_fields(kinds: Kinds) -> str:
    """CEL for an update that drops what we added. Templates are compared as sets: CEL walks a map in any order."""
    fields = ", ".join(f"dyn(t.{each})" for each in _RESTORED)
    both = f"[oldObject, object].map(u, {_templates(kinds, 'u')}.map(t, [{fields}]))"
    of_job = f"{_differs(_MIN_MEMBER)} || {_by_kind(kinds, _changes_volcano_queue)}"
    return f"[{both}].exists(both, both[0].exists(before, !(before in both[1]))) || {of_job}"


def _changes_volcano_queue(adapter: Adapter) -> str:
    path = adapter.volcano_queue_path
    return _differs(f"{{0}}{cel_path(path)}.orValue('')") if path else "false"


def _differs(expression: str) -> str:
    return f"{expression.replace('{0}', 'object')} != {expression.replace('{0}', 'oldObject')}"
