"""Running helm on the chart, and the shell commands that the docs give."""

import json
import os
import re
import subprocess
from functools import cache
from pathlib import Path

import yaml

from webhook.sandbox.binaries import find_programs

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/gpuwarden"
_PACKAGES = {"helm": "kubernetes-helm==4.2.0", "prometheus": "prometheus==2.34.0"}


@cache
def program(name):
    return find_programs((name,), (_PACKAGES[name],))[name]


def run(command, *, stdin="", ok=True, **options):
    result = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, text=True, timeout=600, check=False, **options
    )
    assert (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def helm(*arguments, values=None, kubeconfig=os.devnull, ok=True):
    flags = [f"--kubeconfig={kubeconfig}", *(["--values=-"] if values else [])]
    return run([program("helm"), *arguments, *flags], stdin=json.dumps(values), ok=ok)


def render(values=None, *flags, namespace="gpuwarden"):
    """The chart's objects, by `Kind/name`."""
    text = helm("template", "gpuwarden", CHART, f"--namespace={namespace}", *flags, values=values).stdout
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in yaml.safe_load_all(text) if each}


def policy_values(documents):
    return {"policy": {"files": {"all": yaml.safe_dump_all(documents)}}}


def shell_blocks(page, heading):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", (ROOT / page).read_text(), re.M | re.S)[1]
    return re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)


def follow(script, plane, **variables):
    """As a user would in the checkout, with the sandbox as their cluster."""
    folders = [Path(each).parent for each in (program("helm"), plane.programs["kubectl"])]
    environment = {
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        "HOME": str(plane.folder),
        "KUBECONFIG": str(plane.kubeconfig),
        **variables,
    }
    result = run(["bash", "-euo", "pipefail", "-c", script], env=environment, cwd=ROOT)
    return result.stderr + result.stdout
