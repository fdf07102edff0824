"""The NUMA policy that a pod set asks for."""

from typing import NamedTuple

from webhook.model import keys
from webhook.model.raw import Raw, quoted
from webhook.model.text import suggestion
from webhook.model.workload import PodSet
from webhook.plugins.numa.reports import POLICIES
from webhook.workloads.adapter import Source, Template
from webhook.workloads.requests import Remarks

NAME = "numa"


class NumaRequest(NamedTuple):
    policy: str = ""
    # Whether the policy is the queue's, and so is not written on the pod yet.
    inherited: bool = False


_NO_REQUEST = NumaRequest()


def numa_request(pod_set: PodSet) -> NumaRequest:
    request: NumaRequest = pod_set.plugins.get(NAME, _NO_REQUEST)
    return request


def with_numa_request(source: Source, template: Template, pod_set: PodSet) -> PodSet:
    """The pod set with its policy. A task's own field wins over the template's annotation."""
    policy = _read_policy(template.raw.at("metadata", "annotations"), keys.NUMA_POLICY, source.remarks)
    if key := source.adapter.numa_policy_key:
        policy = _read_policy(template.task, key, source.remarks) or policy
    return pod_set.with_plugin(NAME, NumaRequest(policy)) if policy else pod_set


def _read_policy(raw: Raw, key: str, remarks: Remarks) -> str:
    policy = raw.text(key)
    if policy and policy not in POLICIES:
        close = suggestion(policy, POLICIES)
        remarks.problem(raw, key, f"{quoted(policy)} is not a NUMA policy{close}; use {', '.join(POLICIES)}")
        return ""
    return policy
