"""A private CA and a serving pair."""

import ipaddress
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from webhook.model.raw import quoted

CA_FILE, CERT_FILE, KEY_FILE = "ca.crt", "tls.crt", "tls.key"
# Allows for clocks that differ.
_BACKDATE = timedelta(minutes=5)
_DNS_NAME = re.compile(r"(\*\.)?([A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}")


@dataclass(frozen=True, slots=True)
class KeyPair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def names_in(certificate: x509.Certificate) -> list[str]:
    """The names that the certificate is for. Raises x509.ExtensionNotFound."""
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return [str(each.value) for each in names if isinstance(each, x509.DNSName | x509.IPAddress)]


def issue_ca(lifetime: timedelta, now: datetime | None = None) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"gpuwarden CA {os.urandom(4).hex()}")
    certificate = (
        _builder(name, name, key, lifetime, now)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
        .sign(key, hashes.SHA256())
    )
    return KeyPair(certificate, key)


def issue_serving(
    ca: KeyPair, hosts: Sequence[str], lifetime: timedelta, common_name: str = "gpuwarden", now: datetime | None = None
) -> KeyPair:
    """Also valid for a client, which is how one replica proves itself to another. Raises ValueError."""
    key = ec.generate_private_key(ec.SECP256R1())
    usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        _builder(_name(common_name), ca.certificate.subject, key, lifetime, now)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        .add_extension(x509.SubjectAlternativeName([host_name(each) for each in hosts]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca.key.public_key()), critical=False)
        .sign(ca.key, hashes.SHA256())
    )
    return KeyPair(certificate, key)


def write_certificates(folder: Path, hosts: Sequence[str], lifetime: timedelta = timedelta(days=365)) -> None:
    """Writes a new CA's certificate, and a pair that it signs.

    The CA's key is not kept, so nothing else can ever be signed by it.
    """
    ca = issue_ca(lifetime)
    serving = issue_serving(ca, hosts, lifetime)
    write_folder(folder, ca.certificate_pem, serving)


def write_folder(folder: Path, ca_bundle: bytes, serving: KeyPair) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / CA_FILE, ca_bundle, 0o644)
    write_atomically(folder / KEY_FILE, serving.key_pem, 0o600)
    write_atomically(folder / CERT_FILE, serving.certificate_pem, 0o644)


def write_atomically(path: Path, content: bytes, mode: int) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    temporary.unlink(missing_ok=True)
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
    temporary.replace(path)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta, now: datetime | None
) -> x509.CertificateBuilder:
    now = now or datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATE)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def host_name(host: str) -> x509.GeneralName:
    """Checks a host name or an address. Raises ValueError."""
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        if not _DNS_NAME.fullmatch(host):
            raise ValueError(
                f"{quoted(host)} is not a host name or IP address; leave out any scheme and port"
            ) from None
        return x509.DNSName(host)
