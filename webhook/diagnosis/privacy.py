"""For someone who may see one namespace: the work and the people of the others appear only as totals."""

import re
from collections.abc import Sequence
from typing import Any

from webhook.diagnosis.survey import Survey
from webhook.model.text import counted
from webhook.model.workload import Identity
from webhook.workloads.kinds import title_of

OTHERS = "(other namespaces)"
# Messages name a workload only by its title, such as Job research/train.
_TITLE = re.compile(r"\b([A-Z][A-Za-z0-9]*) ([a-z0-9][-a-z0-9]*)/[-.\w]*[-\w]")
# Words that may stand before a name with a slash that is no workload's.
_NO_KINDS = ("Ask", "Prefer", "Require", "Set")


def is_visible(survey: Survey, namespace: str) -> bool:
    return survey.confined_to in ("", namespace)


def visible_titles(survey: Survey, identities: Sequence[Identity]) -> list[str]:
    titles = [title_of(each) for each in identities if is_visible(survey, each.namespace)]
    hidden = len(identities) - len(titles)
    return [*titles, f"{counted(hidden, 'workload')} of other namespaces"] if hidden else titles


def without_others(value: Any, namespace: str) -> Any:
    """The last step for every text of an answer."""

    def shown(title: re.Match[str]) -> str:
        return title[0] if title[2] == namespace or title[1] in _NO_KINDS else f"another namespace's {title[1]}"

    if isinstance(value, dict):
        return {key: without_others(each, namespace) for key, each in value.items()}
    if isinstance(value, list):
        return [without_others(each, namespace) for each in value]
    return _TITLE.sub(shown, value) if isinstance(value, str) and "/" in value else value
