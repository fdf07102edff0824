"""Kubernetes Events, sent in the background at a modest rate. They are a courtesy, and may be dropped."""

import contextlib
import logging
import queue
import threading
from datetime import UTC, datetime

from webhook.kube.api import Api, ApiError
from webhook.model.raw import Json
from webhook.model.workload import Owner

log = logging.getLogger(__name__)

_PER_SECOND = 25
_MAX_QUEUED = 2000
_LONGEST_MESSAGE = 1024


class Events:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue: queue.Queue[Json] = queue.Queue(_MAX_QUEUED)

    def emit(self, namespace: str, about: Owner, reason: str, message: str, *, warning: bool = False) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        kind = {"apiVersion": about.api_version, "kind": about.kind}
        event = {
            "metadata": {"generateName": "gpuwarden-", "namespace": namespace},
            "involvedObject": {**kind, "namespace": namespace, "name": about.name, "uid": about.uid},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": " ".join(message.split())[:_LONGEST_MESSAGE],
            "source": {"component": "gpuwarden"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with contextlib.suppress(queue.Full):
            self._queue.put_nowait(event)

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(1 / _PER_SECOND):
            event = self._queue.get()
            try:
                self._api.request(
                    "POST", f"/api/v1/namespaces/{event['metadata']['namespace']}/events", event, timeout=5.0
                )
            except ApiError as error:
                log.warning("sending an Event: %s", error)
