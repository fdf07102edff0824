"""Which Python `make install` takes."""

import re
import shutil
import sys

import pytest

from tests.support.chart import ROOT, run

VERSIONS = re.search(r"^PYTHONS := (.*)", (ROOT / "Makefile").read_text(), re.M)[1].split()
OLDEST, NEWEST = VERSIONS[0], VERSIONS[-1]


@pytest.fixture
def plan(tmp_path):
    """What make would run, with only these interpreters on PATH. Each is this one, posing as its version."""
    for name in ("Makefile", "pyproject.toml", "requirements.txt", "requirements-dev.txt"):
        shutil.copy(ROOT / name, tmp_path)

    def plan(pythons, *arguments, ok=True):
        for name, version in pythons.items():
            posing = f"import sys; sys.version_info = ({version.replace('.', ', ')})"
            (tmp_path / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{posing}; $2"\n')
            (tmp_path / name).chmod(0o755)
        return run([shutil.which("make"), "--dry-run", *arguments], cwd=tmp_path, env={"PATH": str(tmp_path)}, ok=ok)

    return plan


@pytest.mark.parametrize(
    ("pythons", "arguments", "taken"),
    [
        ({"python3": NEWEST, f"python{OLDEST}": OLDEST}, [], "python3"),
        ({"python3": "3.99", f"python{NEWEST}": NEWEST}, [], f"python{NEWEST}"),
        ({"python3": "3.1", "python": OLDEST}, [], "python"),
        ({"python3": NEWEST, "mine": OLDEST}, ["PYTHON=mine"], "mine"),
    ],
)
def test_it_takes_a_suitable_python_and_only_wheels(plan, pythons, arguments, taken):
    commands = plan(pythons, *arguments).stdout
    assert commands.startswith(f"{taken} -m venv")
    assert {"--only-binary :all:" in each for each in commands.splitlines() if "pip install" in each} == {True}


@pytest.mark.parametrize(
    ("pythons", "arguments"),
    [({}, []), ({"python3": "3.99"}, []), ({"python3": NEWEST, "mine": "3.10"}, ["PYTHON=mine"])],
)
def test_without_one_it_says_which_versions_work_and_runs_nothing(plan, pythons, arguments):
    result = plan(pythons, "demo", *arguments, ok=False)
    assert " ".join(VERSIONS) in result.stderr
    assert result.stdout == ""


def test_naming_another_python_makes_the_environment_again(plan, tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/installed").touch()
    assert "venv" not in plan({"python3": NEWEST}).stdout
    assert plan({"mine": OLDEST}, "PYTHON=mine").stdout.startswith("mine -m venv --clear")


def test_the_readme_and_the_package_state_the_same_versions():
    assert f"Python {OLDEST} to {NEWEST} " in (ROOT / "README.md").read_text()
    assert f'requires-python = ">={OLDEST}"' in (ROOT / "pyproject.toml").read_text()
