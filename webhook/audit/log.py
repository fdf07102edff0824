"""Writing records, one JSON object a line, without ever making a decision wait."""

import contextlib
import json
import logging
import os
import queue
import stat
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from webhook.audit.rotation import FILE_MODE, Rotation, set_aside, sweep, tidy
from webhook.files.errors import unusable
from webhook.model.raw import Json

log = logging.getLogger(__name__)

# A few seconds of the fastest admission, and some tens of megabytes.
MAX_QUEUED = 10_000
_CLOSING_SECONDS = 5.0
_ROTATION_RETRY_SECONDS = 60.0


def open_log_file(path: Path) -> int:
    try:
        return _open(path)
    except OSError as error:
        raise unusable(path, f"cannot be opened for the audit log: {error.strerror}") from None


class AuditLog:
    def __init__(
        self, path: Path | None, rotation: Rotation | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        """Opens the log, or standard output when there is no path."""
        # Records that did not reach the log.
        self.lost = 0
        self._path, self._rotation, self._clock = path, rotation or Rotation(), clock
        self._descriptor = open_log_file(path) if path else sys.stdout.fileno()
        self._torn = path is not None and _ends_mid_line(path)
        self._last_write = os.fstat(self._descriptor).st_mtime
        self._failing = False
        self._rotate_from = 0.0
        self._counting = threading.Lock()
        self._compressor = ThreadPoolExecutor(1, "audit-gzip")
        if path:
            self._compressor.submit(sweep, path, self._rotation, clock())
        self._queue: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, name="audit", daemon=True)
        self._thread.start()

    def write(self, record: Json) -> None:
        if self._queue.qsize() < MAX_QUEUED:
            self._queue.put(record)
        else:
            self._count_loss()

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(_CLOSING_SECONDS)
        self._compressor.shutdown()

    def _count_loss(self) -> None:
        with self._counting:
            self.lost += 1

    def _drain(self) -> None:
        while (record := self._queue.get()) is not None:
            line = _encode(record)
            try:
                self._append(line)
                self._failing = False
            except OSError as error:
                self._divert(line, error)
        if self._path:
            os.close(self._descriptor)

    def _append(self, line: bytes) -> None:
        if self._path:
            self._follow(self._path, len(line))
        rest = b"\n" + line if self._torn else line
        while rest:
            written = os.write(self._descriptor, rest)
            self._torn, rest = not rest[:written].endswith(b"\n"), rest[written:]
        self._last_write = self._clock()

    def _divert(self, line: bytes, error: OSError) -> None:
        self._count_loss()
        if not self._failing:
            log.error("cannot write the audit log (%s); records go to standard error until it can", error.strerror)
        self._failing = True
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(line.decode())
            sys.stderr.flush()

    def _follow(self, path: Path, adding: int) -> None:
        """Rotates when it is due, and opens the name again when someone else has moved or deleted the file."""
        held, now = os.fstat(self._descriptor), self._clock()
        if not stat.S_ISREG(held.st_mode):
            return
        try:
            named = os.stat(path)
        except FileNotFoundError:
            named = None
        if named and os.path.samestat(held, named):
            due = now >= self._rotate_from and self._rotation.is_due(held.st_size, self._last_write, adding, now)
            if not (due and self._rotate(path, now)):
                return
        fresh = _open(path)
        os.close(self._descriptor)
        self._descriptor, self._torn = fresh, _ends_mid_line(path)

    def _rotate(self, path: Path, now: float) -> bool:
        # Such as /dev/stdout: renaming it would move the link, and not the log.
        if path.is_symlink():
            return False
        try:
            set_aside(path, now)
        except (OSError, ValueError) as error:
            log.warning("cannot rotate the audit log %s, so it goes on growing: %s", path, error)
            self._rotate_from = now + _ROTATION_RETRY_SECONDS
            return False
        # Refused while the process is ending; the next rotation compresses what is left.
        with contextlib.suppress(RuntimeError):
            self._compressor.submit(tidy, path, self._rotation.keep)
            self._compressor.submit(sweep, path, self._rotation, now)
        return True


def _open(path: Path) -> int:
    """Appending is what makes logrotate's copytruncate safe: no hole is left at the old offset."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    try:
        descriptor = os.open(path, flags | os.O_EXCL, FILE_MODE)
    except FileExistsError:
        return os.open(path, flags, FILE_MODE)
    # Whatever the umask. Some volumes have no modes to set.
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, FILE_MODE)
    return descriptor


def _ends_mid_line(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                return file.read(1) != b"\n"
    return False


def _encode(record: Json) -> bytes:
    try:
        return msgspec.json.encode(record) + b"\n"
    except (TypeError, ValueError):
        # A value of an odd type, or half a surrogate pair, must not cost the record or the thread.
        return json.dumps(record, default=str, ensure_ascii=False).encode(errors="replace") + b"\n"
