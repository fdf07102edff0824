"""The CUDA version and GPU memory that a pod asks for."""

import re

from webhook.model import keys
from webhook.model.quantities import LARGEST_AMOUNT, parse_amount
from webhook.model.raw import Malformed, Raw, quoted
from webhook.model.workload import PodSet
from webhook.plugins.cuda.gpus import PREFIX, GpuRequest, Version, parse_version
from webhook.workloads.requests import Remarks

# nvidia/cuda:12.4.1-base, pytorch/pytorch:2.3.0-cuda12.1-cudnn8-runtime and rayproject/ray:2.9.0-py310-cu118.
_CUDA_IMAGE = re.compile(r"(?:^|/)nvidia/cuda(?:gl)?:([0-9]{1,2})\.([0-9])(?![0-9])")
_CUDA_TAG = re.compile(r"(?:^|[-_.])(?:cuda[-_]?([0-9]{1,2})\.([0-9])|cu(1[0-9]|[89])([0-9]))(?![0-9])")
_GPU_RESOURCES = (PREFIX + "gpu", PREFIX + "mig-")
# Less than this is a number of MiB or GB that lost its unit.
_LEAST_MEMORY = 2**27


def read_gpu_request(outer: Raw, template: Raw, pod_set: PodSet, remarks: Remarks) -> GpuRequest | None:
    """What the pod set needs of a GPU. An annotation on the template wins over one on the object around it."""
    resource = next((name for name in pod_set.requests if name.startswith(_GPU_RESOURCES)), None)
    if resource is None:
        return None
    own, around = template.at("metadata", "annotations"), outer.at("metadata", "annotations")
    source_of = {key: own if key in own.data else around for key in keys.GPU_ANNOTATIONS}
    try:
        declared, memory = _declared_version(source_of[keys.CUDA_VERSION]), _memory(source_of[keys.MIN_GPU_MEMORY])
        ptx = source_of[keys.CUDA_PTX].flag(keys.CUDA_PTX)
    except Malformed as error:
        if str(error) not in remarks.problems:
            remarks.problems.append(str(error))
        return None
    cuda = declared or _version_in_image(template.at("spec"), resource)
    several = any(part.get(resource, 0) > 1 for part in pod_set.exclusive)
    return GpuRequest(resource, cuda, bool(declared), ptx, memory, several) if cuda or memory or several else None


def _declared_version(annotations: Raw) -> Version | None:
    text = annotations.text(keys.CUDA_VERSION)
    if text and not parse_version(text):
        raise annotations.error(keys.CUDA_VERSION, f'{quoted(text)} is not a CUDA version; write it like "12.4"')
    return parse_version(text) if text else None


def _memory(annotations: Raw) -> int:
    text = annotations.text(keys.MIN_GPU_MEMORY)
    try:
        amount = parse_amount("memory", text) if text else 0
    except ValueError:
        amount = 0
    if text and not _LEAST_MEMORY <= amount <= LARGEST_AMOUNT:
        raise annotations.error(keys.MIN_GPU_MEMORY, f"{quoted(text)} is not a GPU's memory; write it like 40Gi or 24G")
    return amount


def _version_in_image(spec: Raw, resource: str) -> Version | None:
    for container in spec.each("containers"):
        resources = container.at("resources")
        if resources.each("claims") or any(resource in resources.at(key).data for key in ("limits", "requests")):
            image = container.text("image").partition("@")[0]
            if match := _CUDA_IMAGE.search(image) or _CUDA_TAG.search(image.rpartition("/")[2].partition(":")[2]):
                major, minor = filter(None, match.groups())
                return int(major), int(minor)
    return None
