"""Certificates that look after themselves.

Every replica runs this, Lease or no Lease: one that cannot be reached could not help otherwise. Each write to the
Secret is a compare-and-swap, so they agree on one keyring whoever comes first.
"""

import base64
import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from cryptography import x509

from webhook.controller.registration import Configuration, read_configurations
from webhook.files.errors import InputError, unusable
from webhook.kube.api import MERGE_PATCH, Api, ApiError
from webhook.model.raw import Json, quoted
from webhook.tls.issuing import KeyPair
from webhook.tls.keyring import NEXT_CA_KEY_FILE, Keyring, read_keyring
from webhook.tls.renewal import Terms, first_keyring, renewed

log = logging.getLogger(__name__)

FORMAT_ANNOTATION, FORMAT = "gpuwarden.io/keyring", "1"
# An operator sets it to `serving` or `ca`, to have that one replaced now.
RENEW_ANNOTATION = "gpuwarden.io/renew"
_CA_BUNDLE = ("clientConfig", "caBundle")


@dataclass(frozen=True, slots=True)
class Keeping:
    namespace: str
    secret: str
    # Of the webhook configurations.
    registration: str
    terms: Terms


class Keeper:
    def __init__(
        self,
        api: Api,
        keeping: Keeping,
        install: Callable[[bytes, KeyPair], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        # Why the last try failed; empty when it did not.
        self.error = ""
        self._api, self._keeping, self._install, self._clock = api, keeping, install, clock
        self._path = f"/api/v1/namespaces/{keeping.namespace}/secrets/{keeping.secret}"
        self._place = f"Secret {keeping.namespace}/{keeping.secret}"
        self._held: Keyring | None = None
        self._read_again_at = 0.0
        # Since when the held keyring's CAs have been seen in the registration.
        self._published_since: float | None = None

    def bootstrap(self, patience: float = 30.0) -> None:
        """Waits a while, since a new install's role may not be in force yet. Raises InputError."""
        deadline = self._clock() + patience
        while True:
            with contextlib.suppress(ApiError):
                self._try()
            if self._held:
                return
            if self._clock() >= deadline:
                raise unusable(self._place, f"could not be read or written: {self.error}")
            time.sleep(0.2)

    def tick(self) -> None:
        with contextlib.suppress(ApiError, InputError):
            self._try()

    def _try(self) -> None:
        try:
            self._reconcile()
            self.error = ""
        except (ApiError, InputError) as error:
            self._published_since, self._read_again_at = None, 0.0
            if isinstance(error, ApiError) and error.status == 409:
                # Another replica was first; the next try reads what it wrote.
                return
            if str(error) != self.error:
                log.warning("keeping the certificates in the %s: %s", self._place, error)
            self.error = str(error)
            raise

    def _reconcile(self) -> None:
        # Read before the Secret, so that an older bundle can never be written over a newer one.
        configurations = read_configurations(self._api, self._keeping.registration)
        held, now = self._held, self._clock()
        if not held or any(each != _encode(held.bundle) for each in _bundles(configurations)):
            self._published_since = None
        elif now < self._read_again_at:
            return
        keyring = self._agree(configurations)
        same_ca = held is None or held.ca.certificate == keyring.ca.certificate
        if not (held and same_ca and held.bundle == keyring.bundle):
            self._published_since = None
        if same_ca:
            # A renewed certificate must get into use even while the registration cannot be written.
            self._adopt(keyring)
        if all([each.amend({_CA_BUNDLE: _encode(keyring.bundle)}) for each in configurations]):  # noqa: C419
            self._adopt(keyring)
            self._read_again_at = now + self._keeping.terms.poll_seconds
            if self._published_since is None:
                self._published_since = self._clock()

    def _agree(self, configurations: list[Configuration]) -> Keyring:
        secret = self._api.find(self._path) or self._create()
        stored, terms, now = self._keyring_in(secret), self._keeping.terms, datetime.now(UTC)
        asked = secret["metadata"].get("annotations", {}).get(RENEW_ANNOTATION)
        if asked not in (None, "ca", "serving"):
            log.warning(
                "ignoring %s=%s on the %s: expected serving or ca", RENEW_ANNOTATION, quoted(asked), self._place
            )
        if stored:
            keyring = renewed(stored, terms, now, settled=self._has_settled(stored), asked=asked or "")
        elif self._held:
            # Whoever deleted it probably wants new keys. These serve until the new ones are trusted.
            keyring = renewed(self._held, terms, now, settled=False, asked="ca")
        else:
            keyring = first_keyring(terms, now, _trusted_by(configurations))
        if keyring is not stored or asked is not None:
            self._store(keyring, secret)
        return keyring

    def _has_settled(self, stored: Keyring) -> bool:
        held, since = self._held, self._published_since
        if not held or since is None or (held.bundle, held.ca.certificate) != (stored.bundle, stored.ca.certificate):
            return False
        return self._clock() - since >= self._keeping.terms.overlap_seconds

    def _keyring_in(self, secret: Json) -> Keyring | None:
        files = {name: base64.b64decode(value) for name, value in (secret.get("data") or {}).items()}
        written_as = secret["metadata"].get("annotations", {}).get(FORMAT_ANNOTATION)
        if files and written_as != FORMAT:
            maker = "a later release of gpuwarden" if written_as else "something other than gpuwarden"
            raise unusable(self._place, f"was made by {maker}, so it is left alone; name another, or delete it")
        return read_keyring(files)

    def _create(self) -> Json:
        """Creates the Secret. Empty, and by an apply: unlike a POST, that lets a role allow this one name alone."""
        metadata = {"name": self._keeping.secret, "labels": {"app.kubernetes.io/name": "gpuwarden"}}
        return self._api.request(
            "PATCH",
            self._path,
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata},
            query={"fieldManager": "gpuwarden"},
            content_type="application/apply-patch+yaml",
            timeout=10.0,
        )

    def _store(self, keyring: Keyring, secret: Json) -> None:
        patch = {
            "metadata": {
                "resourceVersion": secret["metadata"]["resourceVersion"],
                "annotations": {FORMAT_ANNOTATION: FORMAT, RENEW_ANNOTATION: None},
            },
            "data": {NEXT_CA_KEY_FILE: None, **{name: _encode(value) for name, value in keyring.files().items()}},
        }
        self._api.request("PATCH", self._path, patch, content_type=MERGE_PATCH, timeout=10.0)
        log.info(
            "wrote the %s: signing with %s, trusting %d",
            self._place,
            keyring.ca.certificate.subject.rfc4514_string(),
            1 + bool(keyring.next_ca) + len(keyring.retired),
        )

    def _adopt(self, keyring: Keyring) -> None:
        if not self._held or self._held.files() != keyring.files():
            try:
                self._install(keyring.bundle, keyring.serving)
            except OSError as error:
                raise unusable(error.filename or "--cert-dir", f"cannot be written: {error.strerror}") from None
            self._held = keyring


def _bundles(configurations: list[Configuration]) -> list[object]:
    return [value for each in configurations for value in each.values(_CA_BUNDLE)]


def _trusted_by(configurations: list[Configuration]) -> list[x509.Certificate]:
    trusted = []
    for bundle in filter(None, _bundles(configurations)):
        with contextlib.suppress(ValueError):
            trusted += x509.load_pem_x509_certificates(base64.b64decode(str(bundle)))
    return trusted


def _encode(content: bytes) -> str:
    return base64.b64encode(content).decode()
