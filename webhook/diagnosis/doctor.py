"""Every check, worst finding first."""

from webhook.diagnosis import admission_checks, hardware_checks, policy_checks
from webhook.diagnosis.faults import SEVERITIES, Fault
from webhook.diagnosis.survey import Survey

_CHECKS = (
    hardware_checks.lost_devices,
    hardware_checks.missing_plugins,
    hardware_checks.absent_nodes,
    admission_checks.registration,
    admission_checks.liveness,
    admission_checks.unreadable_kinds,
    admission_checks.stuck_pins,
)
_CHECKS_OF_POLICY = (
    admission_checks.rival_kueue,
    hardware_checks.missing_topology_labels,
    hardware_checks.nodes_outside_flavors,
    hardware_checks.uncounted_devices,
    hardware_checks.quota_above_hardware,
    hardware_checks.usage_above_quota,
    policy_checks.lost_queues,
    policy_checks.lost_flavors,
    admission_checks.unchecked_pods,
)


def examine(survey: Survey, certificate_files: dict[str, bytes]) -> list[Fault]:
    has_policy = bool(survey.policy.revision)
    faults = [fault for check in (*_CHECKS, *(_CHECKS_OF_POLICY if has_policy else ())) for fault in check(survey)]
    faults += admission_checks.certificates(survey, certificate_files)
    if not has_policy:
        faults.append(Fault("note", "NotChecked", "Flavors, quota and stamps were not checked.", "Give --policy DIR."))
    if not survey.state.nodes.all():
        faults.insert(0, Fault("error", "NoNodes", "There are no nodes.", "For a saved cluster, include its Nodes."))
    return sorted(faults, key=lambda each: SEVERITIES.index(each.severity))
