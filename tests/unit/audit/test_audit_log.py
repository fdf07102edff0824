"""The log file: its mode, its rotation, and what happens when it cannot be written."""

import gzip
import json
import os
import subprocess
import sys
import time

import pytest

from webhook.audit import log as audit_log
from webhook.audit.log import AuditLog
from webhook.audit.rotation import Rotation, rotated_files, tidy
from webhook.sandbox.processes import wait_until

DAY = 86_400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.jsonl"


def write(path, numbers, *arguments):
    log = AuditLog(path, *arguments)
    for n in numbers:
        log.write({"n": n, "padding": "x" * 80})
    log.close()
    return log


def numbers_in(*files):
    texts = (gzip.decompress(each.read_bytes()) if each.suffix == ".gz" else each.read_bytes() for each in files)
    return [json.loads(line)["n"] for text in texts for line in text.splitlines()]


@pytest.mark.parametrize("umask", [0, 0o077])
def test_rotation_by_size_loses_nothing_and_keeps_the_mode(path, umask):
    before = os.umask(umask)
    try:
        write(path, range(60), Rotation(max_bytes=1000))
    finally:
        os.umask(before)
    files = [*rotated_files(path), path]
    assert [each.suffix for each in files] == [".gz"] * 6 + [".jsonl"]
    assert numbers_in(*files) == list(range(60))
    assert {each.stat().st_mode & 0o777 for each in path.parent.iterdir()} == {0o640}


def test_only_the_newest_eight_are_kept_and_other_files_are_left_alone(path):
    others = [path.with_name(name) for name in ("audit.jsonl.1.gz", "audit.jsonl.bak", "other.20200101T000000.000000Z")]
    for each in others:
        each.touch()
    # The clock runs backwards, which must not make the newest look oldest.
    times = iter(range(10**9, 0, -1))
    write(path, range(20), Rotation(max_bytes=1), lambda: next(times))
    assert numbers_in(*rotated_files(path), path) == list(range(11, 20))
    assert all(each.exists() for each in others)


def test_a_new_day_rotates_also_after_a_restart(path):
    write(path, [0, 1])
    write(path, [2], Rotation(), lambda: path.stat().st_mtime)
    assert rotated_files(path) == []
    tomorrow = time.time() + DAY
    write(path, [3, 4], Rotation(), lambda: tomorrow)
    assert (numbers_in(*rotated_files(path)), numbers_in(path)) == ([0, 1, 2], [3, 4])


def test_a_compression_that_was_cut_short_is_finished_later(path):
    path.with_name("audit.jsonl.20260101T000000.000000Z").write_text('{"n": 7}\n')
    path.with_name(".audit.jsonl.compressing").write_bytes(b"\x1f\x8b")
    tidy(path, keep=8)
    assert [each.name for each in path.parent.iterdir()] == ["audit.jsonl.20260101T000000.000000Z.gz"]
    assert numbers_in(*rotated_files(path)) == [7]


@pytest.mark.parametrize(
    "logrotate",
    [lambda path: os.truncate(path, 0), lambda path: path.rename(path.with_name("moved")), lambda path: path.unlink()],
    ids=["copytruncate", "create", "deleted"],
)
def test_another_rotator_is_followed(path, logrotate):
    log = AuditLog(path, Rotation(enabled=False, max_bytes=1))
    log.write({"n": 0})
    wait_until(lambda: path.stat().st_size, "the first record")
    logrotate(path)
    log.write({"n": 1})
    log.write({"n": 2})
    log.close()
    assert path.read_text() == '{"n":1}\n{"n":2}\n'


def test_a_torn_last_line_does_not_take_the_next_record_with_it(path):
    path.write_text('{"n": 0}\n{"n": 1, "pad')
    write(path, [2])
    assert json.loads(path.read_text().splitlines()[2])["n"] == 2


def test_a_symbolic_link_is_never_renamed(path):
    link = path.with_name("link")
    link.symlink_to(path)
    write(link, range(3), Rotation(max_bytes=1))
    assert link.is_symlink()
    assert numbers_in(path) == [0, 1, 2]


FILLS_UP = """
import resource, sys, time
from pathlib import Path
from webhook.audit.log import AuditLog
log = AuditLog(Path(sys.argv[1]))
resource.setrlimit(resource.RLIMIT_FSIZE, (20, resource.RLIM_INFINITY))
for n in range(5):
    log.write({"n": n})
while log.lost < 3:
    time.sleep(0.01)
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
log.write({"n": 5})
log.close()
print(log.lost)
"""


def test_records_go_to_standard_error_while_the_disk_is_full_and_return_afterwards(path):
    done = subprocess.run([sys.executable, "-c", FILLS_UP, path], capture_output=True, text=True, timeout=120)
    assert done.stdout == "3\n", done.stderr
    assert path.read_text().splitlines() == ['{"n":0}', '{"n":1}', '{"n"', '{"n":5}']
    complaint, *diverted = done.stderr.splitlines()
    assert "records go to standard error" in complaint
    assert diverted == ['{"n":2}', '{"n":3}', '{"n":4}']


def test_a_stalled_disk_makes_no_writer_wait(path, monkeypatch):
    monkeypatch.setattr(audit_log, "MAX_QUEUED", 10)
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        log = AuditLog(path)
        for n in range(100):
            log.write({"n": n, "padding": "x" * 100_000})
        assert log.lost in (89, 90)
        os.set_blocking(reader.fileno(), True)
        assert [json.loads(reader.readline())["n"] for _ in range(10)] == list(range(10))
        for _ in range(90 - log.lost):
            reader.readline()
        log.close()


def test_a_record_that_msgspec_refuses_is_written_all_the_same(path):
    log = AuditLog(path)
    log.write({"n": 2**70, "name": "\ud800"})
    log.write({"n": 1})
    log.close()
    assert numbers_in(path) == [2**70, 1]
