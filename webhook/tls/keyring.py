"""The keys that the replicas share, and their form in a Secret. docs/operations.md describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from webhook.tls.issuing import CA_FILE, CERT_FILE, KEY_FILE, KeyPair, names_in

CA_KEY_FILE, NEXT_CA_KEY_FILE = "ca.key", "next-ca.key"


@dataclass(frozen=True, slots=True)
class Keyring:
    ca: KeyPair
    serving: KeyPair
    # Trusted already, and signing nothing yet.
    next_ca: KeyPair | None = None
    # Trusted still, until no replica serves what they signed.
    retired: tuple[x509.Certificate, ...] = ()

    @property
    def bundle(self) -> bytes:
        trusted = (*self.retired, *(each.certificate for each in (self.ca, self.next_ca) if each))
        return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in trusted)

    def files(self) -> dict[str, bytes]:
        return {
            CA_FILE: self.bundle,
            CERT_FILE: self.serving.certificate_pem,
            KEY_FILE: self.serving.key_pem,
            CA_KEY_FILE: self.ca.key_pem,
            **({NEXT_CA_KEY_FILE: self.next_ca.key_pem} if self.next_ca else {}),
        }


def read_keyring(files: Mapping[str, bytes]) -> Keyring | None:
    """The keyring; None unless every part is there and they belong together."""
    try:
        trusted = x509.load_pem_x509_certificates(files[CA_FILE])
        ca = _pair(files[CA_KEY_FILE], trusted)
        next_ca = _pair(files[NEXT_CA_KEY_FILE], trusted) if NEXT_CA_KEY_FILE in files else None
        serving = _pair(files[KEY_FILE], x509.load_pem_x509_certificates(files[CERT_FILE]))
        serving.certificate.verify_directly_issued_by(ca.certificate)
        names_in(serving.certificate)
    except (KeyError, ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.ExtensionNotFound):
        return None
    signing = [each.certificate for each in (ca, next_ca) if each]
    return Keyring(ca, serving, next_ca, tuple(each for each in trusted if each not in signing))


def _pair(key_pem: bytes, certificates: Sequence[x509.Certificate]) -> KeyPair:
    key = serialization.load_pem_private_key(key_pem, None)
    for certificate in certificates:
        if isinstance(key, ec.EllipticCurvePrivateKey) and certificate.public_key() == key.public_key():
            return KeyPair(certificate, key)
    raise ValueError("no certificate is for this key")
