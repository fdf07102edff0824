"""Both webhooks on a cluster in memory, called as the API server calls them."""

import uuid

import jsonpatch

from tests.support.builders import state_of
from tests.support.simulation import offline_admitter
from webhook.admission.review import Request
from webhook.model.raw import Raw
from webhook.plugins.registry import watched_kind
from webhook.state.shared import SharedState


class Webhooks:
    def __init__(self, policy, objects):
        self.state, self.records = state_of(policy, objects), []
        self._admitter = offline_admitter(SharedState(self.state), self.records.append)

    def write(self, obj, old=None, user="researcher", *, watched=True):
        """A create, or an update of `old`. Returns the object as it is stored, or the refusal's message."""
        for phase in ("mutate", "validate"):
            if phase == "validate" and not old:
                obj = {**obj, "metadata": {**obj["metadata"], "uid": str(uuid.uuid4())}}
            request = {"operation": "UPDATE" if old else "CREATE", "object": obj, "oldObject": old}
            response = self._admitter.respond(
                phase, Request(uid=str(uuid.uuid4()), userInfo={"username": user}, **request)
            )
            if not response.allowed:
                return response.message
            obj = jsonpatch.apply_patch(obj, response.patch)
        if watched:
            self.put(obj)
        return obj

    def put(self, obj, *, gone=False):
        """The watch's event."""
        kind, raw = watched_kind(obj), Raw(obj)
        self.state.put(kind.resource, kind.key(raw), None if gone else kind.read(raw))
