"""`gpuwarden dashboard` as a process of its own."""

import contextlib

from webhook.sandbox.processes import LOOPBACK, Process, free_port, wait_until
from webhook.sandbox.replicas import GPUWARDEN


@contextlib.contextmanager
def dashboard(folder, *flags, seconds=60):
    """Gives the process, with its `url`."""
    listen = f"{LOOPBACK}:{free_port()}"
    process = Process([*GPUWARDEN, "dashboard", f"--listen={listen}", *flags], folder / "dashboard.log")
    process.url = f"http://{listen}/"
    try:
        wait_until(lambda: process.require_running() or process.url in process.log.read_text(), "the page", seconds)
        yield process
    finally:
        process.kill()
