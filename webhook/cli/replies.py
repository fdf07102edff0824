"""What `serve` replies to a question: the same text, or the same records, as the command would print."""

import json

import click

from webhook.admission.assumptions import Assumptions
from webhook.cli.queues import queue_lines
from webhook.cli.why import answer_lines
from webhook.diagnosis.answering import Answers
from webhook.model.text import printable

_MAX_LENGTH = 400


def reply(answers: Answers, assumptions: Assumptions, namespace: str, question: str) -> str:
    words = question[:_MAX_LENGTH].removesuffix(" -o json").split()
    match words:
        case ["why", _] | ["why", _, _]:
            found = answers.why(assumptions, namespace, "/".join(words[1:]))
        case ["queues"]:
            found = answers.queues(assumptions, namespace)
        case _:
            found = {"error": "ask `why KIND/NAME` or `queues`"}
    if question.endswith(" -o json"):
        return json.dumps(found)
    if "error" in found:
        return printable(found["error"])
    return click.unstyle("\n".join((answer_lines if words[0] == "why" else queue_lines)(found["answer"])))
