"""Kinds that we never see at admission, and the Jobs or pods that they would make."""

from webhook.model.raw import Json, Raw
from webhook.workloads.adapter import MAX_PODS, Adapter, read_count
from webhook.workloads.kinds import JOB, POD

_REPLICATED = ("Deployment", "ReplicaSet", "StatefulSet")


def made_by(obj: Json) -> tuple[Adapter, Json, int] | None:
    """What it makes, and how many at once; None if it makes nothing that we can foresee."""
    raw = Raw(obj)
    spec, kind = raw.at("spec"), (raw.text("apiVersion"), raw.text("kind"))
    if kind == ("batch/v1", "CronJob"):
        adapter: Adapter = JOB
        template, copies = spec.at("jobTemplate"), 1
    elif kind[0] == "apps/v1" and kind[1] in _REPLICATED:
        replicas = read_count(spec, "replicas")
        adapter, template, copies = POD, spec.at("template"), 1 if replicas is None else replicas
        if copies > MAX_PODS:
            raise spec.error("replicas", f"{copies} is more than the limit of {MAX_PODS}")
    else:
        return None
    metadata = {**template.at("metadata").data, "name": None, "generateName": raw.at("metadata").text("name") + "-"}
    return (adapter, {**template.data, "metadata": metadata}, copies) if copies else None
