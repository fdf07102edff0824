"""The creates in flight, as the leader last wrote them into its Lease."""

from webhook.diagnosis.snapshots import LEASE
from webhook.diagnosis.survey import Survey
from webhook.kube import journal
from webhook.model.raw import Raw
from webhook.state.assumed import Assumed


def assume_in_flight(survey: Survey) -> list[Assumed] | None:
    """Counts them in the survey's state, as the next leader would, and returns them. None without a journal."""
    for lease in survey.others.get(LEASE, ()):
        try:
            found = journal.decode(Raw(lease).at("metadata", "annotations").text(journal.ANNOTATION), 0)
        except ValueError:
            continue
        known = survey.state.kinds.by_resource
        return survey.state.inherit(
            each for each in found.assumed if each.stamp.assignments and each.identity.resource in known
        )
    return None
