"""Ascend's virtual NPUs, and the map of its leaf switches."""

import re

from webhook.model.json_text import BadJson, read_json
from webhook.model.raw import Raw

SWITCH_MAP = ("kube-system", "basic-tor-node-cm")
DYNAMIC_VNPU = "huawei.com/npu-core"
TRAINING_VNPU = "huawei.com/Ascend910-"
# The roles that switch affinity gives a job.
LARGE, FILLER, NORMAL = "large-model", "filler", "normal"

_STATIC_VNPU = re.compile(r"huawei\.com/Ascend(910|310P)-[0-9]+c")


def is_static_vnpu(resource: str) -> bool:
    return _STATIC_VNPU.match(resource) is not None


def is_vnpu(resource: str) -> bool:
    return resource == DYNAMIC_VNPU or is_static_vnpu(resource)


def read_switch_map(config_map: Raw) -> dict[str, str]:
    """The switch of each node's address."""
    data = config_map.at("data")
    try:
        info = Raw(read_json(data.text("tor_info") or "{}"), (*data.path, "tor_info"))
    except BadJson as error:
        raise data.error("tor_info", f"is not JSON: {error}") from None
    return {
        server.text("server_ip"): switch.text("tor_ip") or switch.text("tor_id") or str(index)
        for index, switch in enumerate(info.each("server_list"))
        for server in switch.each("server")
    }
