"""Keeps pods off nodes whose GPUs or driver cannot run them."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.engine.filters import passing
from webhook.engine.flavors import FlavorChoice
from webhook.engine.placement import on_hosts
from webhook.engine.plugin import Patch, PatchTarget, Plugin
from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.model import keys
from webhook.model.decision import Assignment
from webhook.model.text import listed
from webhook.model.workload import PodSet
from webhook.plugins.cuda.gpus import Aspect, GpuFilter, GpuRequest, shown
from webhook.plugins.cuda.reading import read_gpu_request
from webhook.policy.settings import Behaviour
from webhook.workloads.adapter import Source

_MAX_NAMED = 3


class Cuda(Plugin):
    name = "cuda"
    annotations = keys.GPU_ANNOTATIONS

    def read(self, source: Source, pod_sets: list[PodSet]) -> list[PodSet]:
        return [
            pod_set.with_plugin(self.name, request)
            if (request := read_gpu_request(source.raw, template.raw, pod_set, source.remarks))
            else pod_set
            for template, pod_set in zip(source.templates, pod_sets, strict=True)
        ]

    def default(self, pod_set: PodSet, behaviour: Behaviour, placeable: bool) -> PodSet:
        if behaviour.time_slicing == "Reject" and (request := _request(pod_set)):
            return pod_set.with_plugin(self.name, replace(request, never_shared=True))
        return pod_set

    def required(self, pod_set: PodSet, choice: FlavorChoice) -> GpuFilter | None:
        return request.required(_any_driver(choice)) if (request := _request(pod_set)) else None

    def preferred(self, pod_set: PodSet, choice: FlavorChoice) -> GpuFilter | None:
        return request.preferred(_any_driver(choice)) if (request := _request(pod_set)) else None

    def assign(self, assignment: Assignment, flavored: PodSetInFlavor, snapshot: NodeSnapshot, pin: str) -> Assignment:
        """Pins hosts where the scheduler, which knows nothing of CUDA, could choose a node with the wrong GPUs."""
        rule = (self.preferred if pin == "Host" else self.required)(flavored.pod_set, flavored.choice)
        if flavored.placeable and rule and flavored.has_nodes_failing(rule, self.nodes):
            return on_hosts(assignment, flavored)
        return assignment

    def warn_about_plan(self, pod_set: PodSet, assignment: Assignment, choice: FlavorChoice) -> Iterator[str]:
        request = _request(pod_set)
        if request is None or not assignment.nodes:
            return
        if assignment.soft and request.required(_any_driver(choice)):
            unmodelled = listed(pod_set.unmodelled)
            yield f"gpuwarden does not model {unmodelled}, so hosts with suitable GPUs are only preferred"
        rule = request.warn_if(_any_driver(choice))
        fine, causes = self.nodes.matching(passing(rule)), dict[tuple[Aspect, str], list[str]]()
        for name in assignment.nodes:
            if (node := self.nodes.node(name)) and not fine[self.nodes.row_of(name)]:
                for cause in rule.objections(node).items():
                    causes.setdefault(cause, []).append(name)
        for (aspect, phrase), names in causes.items():
            warning = f"it is planned on {listed(names, _MAX_NAMED)}, {phrase}"
            if aspect == Aspect.CUDA and request.cuda and not request.declared:
                warning += (
                    f". CUDA {shown(request.cuda)} is read from its image's tag; set {keys.CUDA_VERSION} to enforce one"
                )
            yield warning

    def patch(self, target: PatchTarget) -> Patch | None:
        """Copies the job's annotations to its template, since a replacement pod is placed by what it says itself."""
        if not (target.is_new and target.job and _request(target.pod_set)):
            return None
        return Patch({key: target.job.at("metadata", "annotations").text(key) for key in self.annotations})


def _request(pod_set: PodSet) -> GpuRequest | None:
    return pod_set.plugins.get(Cuda.name)


def _any_driver(choice: FlavorChoice) -> bool:
    return any(each.cuda_forward_compatible for each in choice.members)
