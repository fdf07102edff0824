"""Starting programs on loopback, waiting for them, and ending exactly those."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from webhook.sandbox.binaries import SandboxError

T = TypeVar("T")
LOOPBACK = "127.0.0.1"
# Below the range that the kernel hands to outgoing connections, so that none takes the port first.
_PORTS = range(20000, 32000)
_given: set[int] = set()


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(_PORTS)
        with contextlib.suppress(OSError):
            socket.create_server((LOOPBACK, port)).close()
            if port not in _given:
                _given.add(port)
                return port


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 60.0, pause: float = 0.05) -> T:
    """A long wait looks less often, to leave the cores to what it waits for."""
    started = time.monotonic()
    while not (result := condition()):
        if (waited := time.monotonic() - started) > seconds:
            raise SandboxError(f"gave up after {seconds:.0f} s of waiting for {what}")
        time.sleep(max(pause, min(waited / 10, 5 * pause)))
    return result


class Process:
    """Leads a process group of its own, so that a signal reaches its children and nothing else."""

    def __init__(self, command: Sequence[str], log: Path, environment: Mapping[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment, start_new_session=True
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise SandboxError(
                f"{self.log.stem} has exited; its log ends:\n{self.log.read_text(errors='replace')[-3000:]}"
            )

    def signal_group(self, number: signal.Signals) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def terminate(self, seconds: float = 30.0) -> int:
        """As a kubelet would: SIGTERM to the first process alone."""
        self._process.terminate()
        return self._process.wait(seconds)

    def kill(self) -> None:
        self.signal_group(signal.SIGKILL)
        self._process.wait()
