"""What loads but is probably a mistake, and what each queue can reach."""

from collections.abc import Iterator, Mapping

from webhook.diagnosis.queues import bounded
from webhook.engine.quota import Ledger
from webhook.files.documents import Document, parse_documents
from webhook.files.errors import Finding
from webhook.model import keys
from webhook.model.quantities import format_amount, is_extended
from webhook.model.raw import Json, Path, Raw
from webhook.model.text import listed, suggestion
from webhook.policy.compiled import Policy
from webhook.policy.parsing import SCHEMAS, Contents
from webhook.policy.rules import check_rules
from webhook.workloads.kinds import is_built_in

# A kind, a namespace and a name.
_Key = tuple[str, str, str]
_Remark = tuple[_Key, Path, str]
# There is only one, whatever its name.
_SETTINGS = ("AdmissionPolicy", "", "")
_LENT_FOR_GOOD = "can be lent, and is never taken back before the borrower ends"


def warnings_of(files: Mapping[str, bytes], policy: Policy) -> list[Finding]:
    """The warnings about the files. `policy` is what these files compiled to."""
    contents, documents = Contents(), dict[_Key, Document]()
    found = [each for name, content in files.items() for each in parse_documents(name, content, literal=True)]
    for document in found:
        if (kind := document.data["kind"]) in SCHEMAS:
            metadata = Raw(document.data).at("metadata")
            namespace = metadata.text("namespace", "default") if kind == "LocalQueue" else ""
            documents[_SETTINGS if kind == _SETTINGS[0] else (kind, namespace, metadata.text("name"))] = document
    contents.add_all(found)
    check_rules(contents)
    remarks = (*_unused(policy), *_unreachable(policy), *_quotas(policy), *_lent_for_good(policy), *_caps(policy))
    remarks += tuple(_kinds(policy))
    return sorted(
        {*contents.warnings, *(documents[key].finding(path, text) for key, path, text in remarks if key in documents)}
    )


def fails_strict(warning: Finding, policy: Policy) -> bool:
    """A policy from before there was preemption passed, and must go on passing."""
    return policy.settings.preemption.enabled or _LENT_FOR_GOOD not in warning.cause


def ceilings(policy: Policy) -> list[Json]:
    return [
        {
            "queue": name,
            "cohort": queue.pool.parent.name if queue.pool.parent else None,
            "flavor": flavor,
            "resource": resource,
            "nominal": format_amount(resource, quota.nominal),
            # What no other queue can borrow from it.
            "kept": format_amount(
                resource, queue.pool.kept.get((flavor, resource), 0) if queue.pool.parent else quota.nominal
            ),
            "ceiling": bounded(resource, Ledger().available(queue, (flavor, resource))),
        }
        for name, queue in sorted(policy.queues.items())
        for (flavor, resource), quota in queue.pool.quotas.items()
    ]


def _unused(policy: Policy) -> Iterator[_Remark]:
    used = {flavor for queue in policy.queues.values() for flavor, _ in queue.pool.quotas}
    used |= {flavor for queue in policy.queues.values() for flavor in queue.hardware}
    for name in policy.flavors.keys() - used:
        yield ("ResourceFlavor", "", name), ("metadata", "name"), f"no ClusterQueue has quota in flavor {name}"
    served = {local.queue for choices in policy.local_queues.values() for local in choices.values()}
    for name in policy.queues.keys() - served:
        yield ("ClusterQueue", "", name), ("metadata", "name"), f"no LocalQueue points at {name}, so no work reaches it"
    cohorts = {queue.pool.parent.name: queue.pool.parent for queue in policy.queues.values() if queue.pool.parent}
    for name, cohort in cohorts.items():
        close = suggestion(name, cohorts.keys() - {name})
        if close and len(cohort.children) == 1 and not cohort.quotas and not cohort.parent:
            cause = f"it is alone in cohort {name}, so it can neither borrow nor lend{close}"
            yield ("ClusterQueue", "", cohort.children[0].name), ("spec", "cohortName"), cause


def _unreachable(policy: Policy) -> Iterator[_Remark]:
    for namespace, choices in policy.local_queues.items():
        for name, local in choices.items():
            key, selector = ("LocalQueue", namespace, name), policy.queues[local.queue].namespace_selector or ()
            if namespace in policy.exempt_namespaces:
                yield key, ("metadata", "namespace"), f"{namespace} is exempt, so this queue is never used"
            by_name = (each for each in selector if each.key == keys.NAMESPACE_NAME)
            if not all(each.matches({keys.NAMESPACE_NAME: namespace}) for each in by_name):
                cause = f"the namespaceSelector of {local.queue} leaves out {namespace}, so all its work is refused"
                yield key, ("spec", "clusterQueue"), cause


def _lent_for_good(policy: Policy) -> Iterator[_Remark]:
    for name, queue in policy.queues.items():
        if queue.volcano or queue.preemption.reclaim != "Never":
            continue
        others = [policy.queues[each] for each in queue.pool.root.queues() if each != name]
        lent = {
            pair[1]
            for pair, quota in queue.pool.quotas.items()
            if policy.is_accelerator(pair[1])
            and quota.nominal > queue.pool.kept.get(pair, 0)
            and any(
                Ledger().available(each, pair) > each.pool.quotas[pair].nominal
                for each in others
                if pair in each.pool.quotas
            )
        }
        if lent:
            enabled = "" if policy.settings.preemption.enabled else " and the AdmissionPolicy's preemption.enabled"
            cause = (
                f"its {listed(sorted(lent))} {_LENT_FOR_GOOD}; "
                f"set preemption.reclaimWithinCohort{enabled}, or a lendingLimit of 0"
            )
            yield ("ClusterQueue", "", name), ("spec", "cohortName"), cause


def _caps(policy: Policy) -> Iterator[_Remark]:
    settings, covered = policy.settings, {pair[1] for each in policy.queues.values() for pair in each.pool.quotas}
    places = {("defaults",): settings.defaults} | {("queues", name): each for name, each in settings.queues.items()}
    for place, behaviour in places.items():
        for resource in (each for each in behaviour.per_user if is_extended(each) and each not in covered):
            cause = f"no queue has quota for {resource}{suggestion(resource, covered)}"
            yield _SETTINGS, ("spec", *place, "perUser", resource), cause


def _kinds(policy: Policy) -> Iterator[_Remark]:
    for index, each in enumerate(policy.settings.kinds):
        at = ("spec", "kinds", index)
        if is_built_in(each):
            yield _SETTINGS, (*at, "kind"), f"gpuwarden knows {each.kind} itself, so this description is not used"
        elif not (each.finished.conditions or each.finished.path):
            yield (
                _SETTINGS,
                (*at, "kind"),
                f"has no `finished`, so each {each.kind} keeps its quota until it is deleted",
            )


def _quotas(policy: Policy) -> Iterator[_Remark]:
    for name, queue in policy.queues.items():
        key, path = ("ClusterQueue", "", name), ("spec", "resourceGroups")
        for resource in {each for group in queue.groups for each in group.resources}:
            close = suggestion(resource, (each for each in policy.settings.accelerators if "*" not in each))
            if close and is_extended(resource) and not policy.is_accelerator(resource):
                yield key, path, f"{resource} is not among the accelerators, so asking for it needs no queue{close}"
        for group in queue.groups:
            unlabelled = [
                each for each in group.flavors[:-1] if each in policy.flavors and not policy.flavors[each].labels
            ]
            if unlabelled and any(map(policy.is_accelerator, group.resources)):
                cause = (
                    f"flavor {listed(unlabelled)} has no nodeLabels, so its work also lands on the later flavors' nodes"
                )
                yield key, path, cause
