"""A Pod is its own template."""

from webhook.model import keys
from webhook.model.raw import Raw
from webhook.workloads.adapter import MAIN, Adapter, Stop, Template, read_owner

REPLACING_OWNERS = ("ReplicaSet", "StatefulSet")


class PodAdapter(Adapter):
    api_version = "v1"
    kind = "Pod"
    plural = "pods"
    cel_templates = "[{0}]"

    def templates(self, raw: Raw) -> list[Template]:
        return [Template(MAIN, 1, raw)]

    def finished(self, raw: Raw) -> bool:
        return raw.at("status").text("phase") in ("Succeeded", "Failed")

    def stop(self, raw: Raw) -> Stop:
        owner = read_owner(raw.at("metadata"))
        return Stop.DELETE if owner and owner.kind in REPLACING_OWNERS else Stop.NEVER

    def placeable(self, raw: Raw) -> bool:
        metadata = raw.at("metadata")
        owner = read_owner(metadata)
        return not (
            raw.at("spec").text("nodeName")
            or keys.MIRROR_POD in metadata.at("annotations").data
            or (owner and owner.kind == "DaemonSet")
        )


def gates_of(pod: Raw) -> list[str]:
    return [gate.text("name") for gate in pod.at("spec").each("schedulingGates")]
