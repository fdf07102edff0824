"""When and how a keyring changes. No I/O, and the caller says what time it is.

A CA is replaced in three steps, each begun only once the one before has had time to reach every API server
and replica: trust the new one too, serve a certificate that it signed, and stop trusting the old one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cryptography import x509

from webhook.tls.issuing import KeyPair, issue_ca, issue_serving, names_in
from webhook.tls.keyring import Keyring


@dataclass(frozen=True, slots=True)
class Terms:
    hosts: tuple[str, ...]
    # Of the serving certificate.
    lifetime: timedelta

    @property
    def ca_lifetime(self) -> timedelta:
        return 20 * self.lifetime

    @property
    def overlap_seconds(self) -> float:
        return min(300.0, self.lifetime.total_seconds() / 4)

    @property
    def poll_seconds(self) -> float:
        """Each replica looks many times within one overlap."""
        return self.overlap_seconds / 10


def first_keyring(terms: Terms, now: datetime, trusted: Sequence[x509.Certificate] = ()) -> Keyring:
    """A new keyring.

    `trusted` is what the API server trusts now: a replica that is still running may serve under it.
    """
    ca = issue_ca(terms.ca_lifetime, now)
    return Keyring(ca, _serving(ca, terms.hosts, terms, now), retired=tuple(dict.fromkeys(trusted)))


def renewed(keyring: Keyring, terms: Terms, now: datetime, *, settled: bool, asked: str = "") -> Keyring:
    """The keyring itself when nothing is due. `settled` says that its CAs have been published for one overlap."""
    if keyring.ca.certificate.not_valid_after_utc <= now:
        return first_keyring(terms, now)
    if keyring.next_ca and settled:
        serving = _serving(keyring.next_ca, terms.hosts, terms, now)
        return Keyring(keyring.next_ca, serving, retired=(*keyring.retired, keyring.ca.certificate))
    if keyring.retired and settled:
        keyring = replace(keyring, retired=())
    if not keyring.next_ca and (asked == "ca" or _is_due(keyring.ca, terms.ca_lifetime, now)):
        keyring = replace(keyring, next_ca=issue_ca(terms.ca_lifetime, now))
    names = names_in(keyring.serving.certificate)
    missing = [host for host in terms.hosts if host not in names]
    if missing or asked == "serving" or _is_due(keyring.serving, terms.lifetime, now):
        # The old names stay, or two replicas with different flags would replace each other's for ever.
        return replace(keyring, serving=_serving(keyring.ca, [*names, *missing], terms, now))
    return keyring


def _is_due(pair: KeyPair, lifetime: timedelta, now: datetime) -> bool:
    return pair.certificate.not_valid_after_utc - now < lifetime / 2


def _serving(ca: KeyPair, hosts: Sequence[str], terms: Terms, now: datetime) -> KeyPair:
    return issue_serving(ca, hosts, terms.lifetime, now=now)
