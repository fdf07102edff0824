"""The two webhook configurations. Their conditions keep all other work away, even while we are down."""

from collections.abc import Callable, Mapping

from webhook.admission.submitters import CONTROLLER_MANAGER, SYSTEM_ACCOUNTS
from webhook.model import keys
from webhook.model.devices import CLASS_PREFIX
from webhook.model.raw import Json
from webhook.model.watched import WatchedKind
from webhook.mutation.additions import ANNOTATIONS
from webhook.policy.compiled import Policy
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
_CLAIM_CASE = (
    f"{_TYPE} == '{CLAIMS.api_version}/{CLAIMS.kind}' ? object.?status.?reservedFor.orValue([]).exists(n,\n"
    "  !(n in oldObject.?status.?reservedFor.orValue([]))) :\n"
)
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
_MAX_TEMPLATES, _MAX_CONTAINERS, _MAX_SEARCHED_KEYS = 1000, 3000, 32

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


def scope(policy: Policy, phase: str) -> Json:
    """The fields that follow the policy."""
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
        "matchConditions": [{"name": "governed", "expression": _condition(policy, phase)}],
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


def _condition(policy: Policy, phase: str) -> str:
    kinds = kinds_of(policy)
    parts = f"[dyn(object)] + (object.apiVersion == '{POD.api_version}' ? [] : {_templates(kinds, 'object')})"
    governed = _governed(policy, parts, _by_kind(kinds, _asks_outside_templates))
    ephemeral = (
        f"[object.spec.?ephemeralContainers.orValue([])].exists(cs, size(cs) > {_MAX_CONTAINERS} ||\n"
        f"  cs.map(c, {_CONTAINER_COST} + {_COST_OF_ENV}).sum() > {_COST_BUDGET} || {_exposes('cs')})"
    )
    stamped = f"{_STAMP.format('oldObject')} != ''"
    # The commonest case by far, a job's pod, is put first.
    child = f"request.operation == 'CREATE' && object.?metadata.?labels[?'{keys.POD_SET}'].hasValue()"
    if phase == "mutate":
        child += f" ||\nrequest.?dryRun.orValue(false) && object.?metadata.?annotations[?'{keys.ASK}'].hasValue()"
    controller = f"{_IS_CONTROLLER} ? {_needs_its_submitter(policy)} :\n" if phase == "mutate" else _CLAIM_CASE
    return (
        f"{child} ? true :\n{_TYPE} == '{GANG.api_version}/{GANG.kind}' ? {_is_news_of_a_gang()} :\n{controller}"
        f"request.?subResource.orValue('') == 'ephemeralcontainers' ? {ephemeral} :\n"
        f"request.operation == 'CREATE' || request.?subResource.orValue('') == 'resize' || {_differs(_QUEUE)} ?\n"
        f"{governed} || request.operation != 'CREATE' && {stamped} :\n"
        f"{_differs(_STAMP)} || {stamped} &&\n({_by_kind(kinds, _asks_for_more)} ||\n{_drops_our_fields(kinds)})"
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
    rolls = f"object.kind in {list(ROLLING_KINDS)} && ({_differs(size)} || {_differs(templates)})"
    return (
        f"!({system}) && (\n"
        f"(request.operation == 'CREATE' ? {_SUBMITTER.format('object')} != '' : {_differs(_SUBMITTER)}) ||\n"
        f"(request.operation == 'CREATE' || {_SUBMITTER.format('oldObject')} == '' && {_differs(templates)} ||\n"
        f"{rolls}) &&\n"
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
    harmless = ", ".join(f"'{value}'" for value in keys.HARMLESS_VISIBLE_DEVICES)
    return (
        f"{containers}.exists(c, c.?env.orValue([]).exists(e, e.name == '{keys.VISIBLE_DEVICES}' && "
        f"(has(e.valueFrom) || !(e.?value.orValue('') in [{harmless}]))))"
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
    both = f"[{_templates(kinds, 'oldObject')},\n{_templates(kinds, 'object')}].map(ts, ts.map(t, [{fields}]))"
    of_job = f"{_differs(_MIN_MEMBER)} || {_by_kind(kinds, _changes_volcano_queue)}"
    return f"[{both}].exists(both, both[0].exists(before, !(before in both[1]))) || {of_job}"


def _changes_volcano_queue(adapter: Adapter) -> str:
    path = adapter.volcano_queue_path
    return _differs(f"{{0}}{cel_path(path)}.orValue('')") if path else "false"


def _differs(expression: str) -> str:
    return f"{expression.replace('{0}', 'object')} != {expression.replace('{0}', 'oldObject')}"
