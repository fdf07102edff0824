"""The commands in the pages on job kinds and hardware print what the pages say."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from webhook.cli.main import main

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("page", ["numa", "job-kinds", "volcano", "cuda", "ascend", "dra"])
def test_the_example_gets_the_answers_shown(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"\$ gpuwarden (check .*)\n([^`]*)```", Path(f"docs/{page}.md").read_text())
    assert examples
    for command, shown in examples:
        answers = [line for line in CliRunner().invoke(main, command.split()).stdout.splitlines() if line[:1].strip()]
        starts = shown.removesuffix("...\n").splitlines()
        assert [answer[: len(start)] for answer, start in zip(answers, starts, strict=True)] == starts
