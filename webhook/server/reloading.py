"""Following the policy folder. An edit takes effect whole, or not at all."""

import logging
from pathlib import Path

from webhook.files.errors import InputError
from webhook.policy.loading import compile_policy, read_policy_files, revision_of
from webhook.state.shared import SharedState

log = logging.getLogger(__name__)


class PolicyReloader:
    def __init__(self, folder: Path, shared: SharedState) -> None:
        self.failures = 0
        # Why the folder is not the policy in force; empty when it is.
        self.error = ""
        # The files of the policy in force.
        self.in_force: dict[str, bytes] = {}
        self._folder, self._shared = folder, shared
        self._last_seen = self._last_tried = shared.policy.revision

    def poll(self) -> None:
        """Acts on a change once two polls agree, so that a half-finished checkout is passed over."""
        current = self._shared.policy
        try:
            files = read_policy_files(self._folder)
            revision = revision_of(files)
            if revision == current.revision:
                self.in_force = files
            settled, self._last_seen = revision == self._last_seen, revision
            if not settled or revision == self._last_tried:
                return
            self._last_tried = revision
            policy = compile_policy(files, current.own_namespace)
        except InputError as error:
            self._failed(str(error), current.revision)
            return
        self.error = ""
        if revision != current.revision:
            with self._shared.locked() as state:
                state.set_policy(policy)
            self.in_force = files
            log.info("policy %s is in force", revision)
            for warning in policy.warnings:
                log.warning("%s", warning)

    def _failed(self, error: str, kept: str) -> None:
        if self._last_tried == kept:
            # The folder could not even be read; look at it afresh when it can.
            self._last_tried = ""
        if error != self.error:
            self.error, self.failures = error, self.failures + 1
            log.error("keeping the last good policy, %s, because the new one has errors:\n%s", kept, error)
