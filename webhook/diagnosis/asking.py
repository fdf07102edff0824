"""Asking the leader, by a dry run that needs only the right to create pods in the namespace."""

from urllib.parse import quote

from webhook.admission.questions import MARK, pod_asking
from webhook.files.errors import unusable
from webhook.kube.api import Api, ApiError
from webhook.model.json_text import read_json
from webhook.model.raw import Json


class NoAnswer(Exception):
    """The text says why."""


def refusal_to_list(api: Api) -> str:
    """Empty unless the caller may not list the cluster. Any other fault is left to the listing itself."""
    for resource in ("nodes", "pods"):
        try:
            api.get(f"/api/v1/{resource}", {"limit": 1})
        except ApiError as error:
            return f"cannot list {resource}: {error}" if error.status == 403 else ""
    return ""


def ask(api: Api, namespace: str, question: str, subject: str) -> Json:
    path = f"/api/v1/namespaces/{quote(namespace, safe='')}/pods"
    try:
        api.request("POST", path, pod_asking(f"{question} -o json"), query={"dryRun": "All"})
    except ApiError as error:
        _, mark, text = str(error).partition(f"denied the request: {MARK}\n")
        if not mark:
            raise NoAnswer(f"gpuwarden could not be asked in namespace {namespace} ({error})") from None
        reply: Json = read_json(text)
        if "error" in reply:
            raise unusable(subject, reply["error"]) from None
        return reply
    raise NoAnswer(
        f"gpuwarden did not answer in namespace {namespace}: that is exempt, or gpuwarden is not registered, "
        "or is of an older release"
    )
