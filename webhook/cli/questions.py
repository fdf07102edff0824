"""When a command asks the leader, in place of reading the cluster itself."""

from pathlib import Path

from webhook.cli.display import note
from webhook.cli.options import Cluster
from webhook.files.errors import unusable
from webhook.model.raw import Json


def leaders_reply(cluster: Cluster, policy_dir: Path | None, namespace: str, question: str) -> Json | None:
    """None if the caller is to read the cluster itself, as an administrator does."""
    if not cluster.api:
        return None
    from webhook.diagnosis.asking import NoAnswer, ask, refusal_to_list

    refusal = refusal_to_list(cluster.api)
    if not refusal and (policy_dir or cluster.policy_in_force):
        return None
    try:
        reply = ask(cluster.api, namespace, question, question.removeprefix("why "))
    except NoAnswer as error:
        if not refusal:
            return None
        raise unusable(cluster.api.host, f"{refusal}; and {error}") from None
    if policy_dir:
        note("note: you may not list the cluster, so gpuwarden has answered, by the policy in force")
    return reply
