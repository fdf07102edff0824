"""The commands as processes: on a real terminal, in a closed pipe, and short of file descriptors."""

import os
import pty
import resource
import subprocess
import sys

import pytest

from tests.support.builders import job, node, policy
from tests.support.logs import Run
from webhook.sandbox.processes import wait_until

AUDIT = (sys.executable, "-m", "webhook", "audit")
ENVIRONMENT = {"TERM": "xterm", "LANG": "C.UTF-8"}


@pytest.fixture(scope="module")
def log():
    run = Run(policy(), [node("n1")])
    for n in range(300):
        run.submit(job(f"j{n}"))
    return run


@pytest.fixture
def terminal():
    """Its device, and a function that returns all that it has shown."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def screen():
        try:
            shown.extend(os.read(ours, 2**16))
        except BlockingIOError:
            return shown.decode(errors="replace")
        return screen()

    yield theirs, screen
    os.close(ours)
    os.close(theirs)


def test_progress_goes_to_the_terminal_and_never_into_the_output(log, terminal, tmp_path):
    device, screen = terminal
    command = [*AUDIT, "report", log.save(tmp_path / "log"), "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=device, env=ENVIRONMENT) as process:
        wait_until(lambda: "100%" in screen() and process.poll() == 0, "the progress bar to fill")
        assert process.stdout.read().startswith(b'[\n{"from":')


def test_followed_logs_show_as_they_come(log, terminal, tmp_path):
    device, screen = terminal
    with subprocess.Popen([*AUDIT, "list"], stdin=subprocess.PIPE, stdout=device, env=ENVIRONMENT) as process:
        process.stdin.write(log.save(tmp_path / "log").read_bytes().splitlines(True)[0])
        process.stdin.flush()
        wait_until(lambda: "Job default/j0" in screen(), "the first record, while the pipe is still open")
    assert "\x1b[32m" in screen()


def test_a_reader_that_leaves_early_is_no_error(log, tmp_path):
    command = [*AUDIT, "list", log.save(tmp_path / "log"), "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_more_files_than_descriptors(log, tmp_path):
    rows = log.save(tmp_path / ".log").read_text().splitlines(True)
    for n in range(150):
        (tmp_path / f"{n}.jsonl").write_text("".join(rows[2 * n : 2 * n + 2]))
    done = subprocess.run(
        [*AUDIT, "list", tmp_path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert done.stderr == ""
    assert [row.split()[6] for row in done.stdout.splitlines()[1:]] == [f"default/j{n}" for n in range(300)]
