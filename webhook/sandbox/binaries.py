"""Finding etcd and the Kubernetes programs, or getting them from conda-forge."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

KUBERNETES_VERSION = "1.34.3"
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
_PACKAGES = (f"kubernetes-server=={KUBERNETES_VERSION}", f"kubernetes-client=={KUBERNETES_VERSION}", "etcd")


class SandboxError(Exception):
    pass


def find_programs(names: tuple[str, ...] = CONTROL_PLANE, packages: tuple[str, ...] = _PACKAGES) -> dict[str, str]:
    """From KUBEBUILDER_ASSETS and PATH if they have them all, so that versions are not mixed."""
    search = os.pathsep.join(filter(None, (os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"))))
    found = {name: path for name in names if (path := shutil.which(name, path=search))}
    if len(found) == len(names):
        return found
    try:
        prefix = get_packages(packages)
    except SandboxError:
        raise SandboxError(f"could not get {', '.join(names)}; put them on PATH, or in $KUBEBUILDER_ASSETS") from None
    return {name: str(prefix / "bin" / name) for name in names}


def get_packages(packages: tuple[str, ...]) -> Path:
    """The folder that they are installed in, which is named after the first."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpuwarden")
    prefix = cache / packages[0].replace("==", "-")
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        complete = prefix / "complete"
        if not complete.exists():
            print(f"Getting {', '.join(packages)} from conda-forge into {prefix} (once)", file=sys.stderr)
            # In a process of its own, since py-rattler can crash at exit after a good install.
            subprocess.run([sys.executable, "-m", "webhook.sandbox.download", str(prefix), *packages], check=False)
    if not complete.exists():
        raise SandboxError(f"could not get {', '.join(packages)} from conda-forge")
    return prefix
