"""Setting a full log file aside, compressing it, and dropping the oldest."""

import gzip
import logging
import os
import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

log = logging.getLogger(__name__)

FILE_MODE = 0o640
MEGABYTE = 10**6
_DAY_SECONDS = 86_400
_SUFFIX = "%Y%m%dT%H%M%S.%fZ"
_ROTATED = r"\.[0-9]{8}T[0-9]{6}\.[0-9]{6}Z(\.gz)?"


@dataclass(frozen=True, slots=True)
class Rotation:
    enabled: bool = True
    max_bytes: int = 50 * MEGABYTE
    # Of this log's rotated files. None keeps any number.
    keep: int | None = 8
    # For all the logs in its folder.
    keep_days: int | None = None
    total_bytes: int | None = None

    def is_due(self, size: int, last_write: float, adding: int, now: float) -> bool:
        new_day = now // _DAY_SECONDS > last_write // _DAY_SECONDS
        return self.enabled and size > 0 and (new_day or size + adding > self.max_bytes)


def rotated_files(path: Path) -> list[Path]:
    """The rotated files, oldest first. Only names that `set_aside` gives, since the oldest get deleted."""
    ours = re.compile(re.escape(path.name) + _ROTATED)
    return sorted(each for each in path.parent.iterdir() if ours.fullmatch(each.name))


def set_aside(path: Path, now: float) -> None:
    moment = datetime.fromtimestamp(now, UTC)
    # Names must keep rising when the clock does not, or the newest file would be dropped as the oldest.
    for newest in rotated_files(path)[-1:]:
        suffix = newest.name.removeprefix(f"{path.name}.").removesuffix(".gz")
        moment = max(moment, datetime.strptime(suffix, _SUFFIX).replace(tzinfo=UTC) + timedelta(microseconds=1))
    path.rename(path.with_name(f"{path.name}.{moment.strftime(_SUFFIX)}"))


def tidy(path: Path, keep: int | None) -> None:
    """Also finishes what an earlier process left half done."""
    try:
        files = rotated_files(path)
        kept = sorted({each.name.removesuffix(".gz") for each in files})[-(keep or 0) :]
        for file in files:
            if file.name.removesuffix(".gz") not in kept:
                file.unlink(missing_ok=True)
            elif file.suffix != ".gz":
                _compress(file, path.with_name(f".{path.name}.compressing"))
    except OSError as error:
        log.warning("cannot compress or remove rotated audit logs beside %s: %s", path, error.strerror)


def sweep(path: Path, rotation: Rotation, now: float) -> None:
    """Deletes the oldest logs in its folder, other replicas' too, until the rest are within the age and the size."""
    if not (rotation.enabled and (rotation.keep_days or rotation.total_bytes)):
        return
    names = re.compile((".+" + re.escape(path.suffix) if path.suffix else re.escape(path.name)) + f"({_ROTATED})?")
    try:
        logs = [each for each in path.parent.iterdir() if names.fullmatch(each.name) and each.is_file()]
        files = sorted((found.st_mtime, found.st_size, each) for each in logs for found in [each.stat()])
        size = sum(each[1] for each in files)
        for written_at, length, file in files:
            days = (now - written_at) / _DAY_SECONDS
            is_in_use = file == path or (file.suffix == path.suffix and days < 1)
            is_too_large = size > (rotation.total_bytes or size)
            if not is_in_use and (days > (rotation.keep_days or days) or is_too_large):
                file.unlink(missing_ok=True)
                size -= length
                if rotation.keep_days and days < rotation.keep_days:
                    log.warning("deleted the audit log %s after only %d days, to stay within the size", file, days)
    except OSError as error:
        log.warning("cannot remove old audit logs beside %s: %s", path, error.strerror)


def _compress(file: Path, scratch: Path) -> None:
    """Gzips the file. The original goes only once its copy is whole and on disk."""
    try:
        with file.open("rb") as source, scratch.open("wb") as target:
            os.fchmod(target.fileno(), FILE_MODE)
            with gzip.GzipFile(file.name, "wb", compresslevel=4, fileobj=target) as packed:
                shutil.copyfileobj(source, packed, 2**20)
            target.flush()
            os.fsync(target.fileno())
        scratch.replace(file.with_name(f"{file.name}.gz"))
        file.unlink()
    finally:
        scratch.unlink(missing_ok=True)
