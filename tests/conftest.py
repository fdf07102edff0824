import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.lab import Lab
from webhook.sandbox.control_plane import ControlPlane

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# The control planes then use more memory and less CPU.
os.environ.setdefault("GOGC", "300")
# So that fixtures stop their processes when the run is terminated.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch):
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        yield plane


@pytest.fixture
def lab(plane, tmp_path):
    yield from _open_lab(plane, tmp_path)


@pytest.fixture(scope="module")
def module_lab(plane, tmp_path_factory):
    """For a file of quick tests that share their replicas. Such a file cannot use `lab` too."""
    yield from _open_lab(plane, tmp_path_factory.mktemp("lab"))


def _open_lab(plane, folder):
    lab = Lab(plane, folder)
    yield lab
    # Shown by pytest when the test has failed.
    print(lab.logs())
    lab.close()
    assert "Traceback" not in lab.logs()
