"""The Dockerfile, without a container engine: its own commands are run under a temporary root."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from tests.support.chart import ROOT, render, run
from webhook.sandbox.replicas import LocalReplica

DOCKERFILE = ROOT / "Dockerfile"
_FOLDERS = re.compile(r"/opt/gpuwarden|^/src")


def instructions():
    lines = DOCKERFILE.read_text().replace("\\\n", " ").splitlines()
    return [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]


def build_context(folder):
    """Reads .dockerignore in the one form that it has: everything out, some names in, and parts of those out."""
    everything, *patterns = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#")
    assert everything == "*"
    folder.mkdir()
    for pattern in patterns:
        if pattern.startswith("!"):
            copy(ROOT / pattern[1:], folder / pattern[1:])
        else:
            for each in list(folder.glob(pattern)):
                shutil.rmtree(each)
    return folder


def copy(source, target):
    shutil.copytree(source, target) if source.is_dir() else shutil.copy(source, target)


def test_the_dockerfile_passes_hadolint():
    run([Path(sys.executable).with_name("hadolint"), "--failure-threshold=style", DOCKERFILE])


def test_what_the_dockerfile_installs_serves(tmp_path):
    def local(text):
        return _FOLDERS.sub(lambda match: f"{tmp_path}{match[0]}", text)

    context, image = build_context(tmp_path / "context"), {}
    # As in the base image, `python` has pip. Only pip's own settings come along, to find its index.
    building = {name: value for name, value in os.environ.items() if re.match("(?i)PIP_|SSL_|HOME$|.*_PROXY$", name)}
    building["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"
    for instruction, text in instructions():
        if instruction == "WORKDIR":
            (workdir := Path(local(text))).mkdir()
        elif instruction == "COPY" and not text.startswith("--from"):
            *sources, target = text.split()
            for each in sources:
                copy(context / each, workdir / target)
        elif instruction == "RUN":
            run(["sh", "-c", local(text)], cwd=workdir, env=building)
        else:
            image[instruction] = text
    assert image["COPY"] == "--from=build /opt/gpuwarden /opt/gpuwarden"
    shutil.rmtree(workdir)

    pod = render()["Deployment/gpuwarden"]["spec"]["template"]["spec"]
    assert image["USER"] == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
    assert json.loads(image["ENTRYPOINT"]) == pod["containers"][0]["command"][:1]
    variables = shlex.split(local(image["ENV"]).replace("$PATH", os.defpath))
    start = ["env", "-i", "--chdir=/", *variables, *json.loads(image["ENTRYPOINT"])]
    assert "serve" in run([*start, *json.loads(image["CMD"])]).stdout

    (packages,) = tmp_path.glob("opt/gpuwarden/lib/*/site-packages")
    pinned = re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.txt").read_text(), re.M)
    installed = {each.name.lower() for each in packages.glob("*.dist-info") if "gpuwarden" not in each.name}
    assert installed == {f"{name.replace('-', '_')}-{version}.dist-info" for name, version in pinned}
    assert not (packages / "webhook/sandbox").exists()

    replica = LocalReplica(tmp_path, ROOT / "policies", [f"--cluster={ROOT / 'examples/cluster'}"], start)
    try:
        replica.wait_ready()
        assert b"gpuwarden_quota_nominal" in replica.http.request("GET", f"{replica.url}/metrics").data
        assert replica.terminate() == 0
    finally:
        replica.kill()
