"""A question that comes as a dry run. The API server has checked that its sender may create pods in that namespace."""

from collections.abc import Callable

from webhook.admission.assumptions import Assumptions
from webhook.admission.review import Request
from webhook.model import keys
from webhook.model.raw import Json, Raw

# Begins the refusal that carries the answer. A refusal, so that no later admission step can stand in its way.
MARK = "[Answer]"
# From the namespace and the question to the answer. It may raise NotLeader or Unavailable.
Answerer = Callable[[Assumptions, str, str], str]


def question_in(request: Request) -> str:
    obj = Raw(request.object)
    is_question = request.dry_run and request.operation == "CREATE" and obj.data.get("kind") == "Pod"
    return obj.at("metadata", "annotations").text(keys.ASK) if is_question else ""


def pod_asking(question: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "ask-", "annotations": {keys.ASK: question}},
        "spec": {"containers": [{"name": "ask", "image": "none"}]},
    }
