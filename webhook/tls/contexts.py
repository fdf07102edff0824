"""TLS contexts from a certificate folder, reloaded when it changes. A bad pair keeps the last good one."""

import contextlib
import logging
import ssl
import threading
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509

from webhook.files.errors import InputError, unusable
from webhook.tls.issuing import CA_FILE, CERT_FILE, KEY_FILE, KeyPair, names_in, write_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Credentials:
    server: ssl.SSLContext
    # For calls to another replica, which must prove `peer_name`: pod addresses are in no certificate.
    client: ssl.SSLContext
    peer_name: str
    certificate: x509.Certificate
    # What `client` trusts.
    authorities: tuple[x509.Certificate, ...]

    def fault(self) -> str:
        """Why one replica would refuse another that has these; empty when it would not."""
        to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
        client = self.client.wrap_bio(to_client, to_server, server_hostname=self.peer_name)
        server = self.server.wrap_bio(to_server, to_client, server_side=True)
        try:
            for side in (client, server) * 3:
                with contextlib.suppress(ssl.SSLWantReadError):
                    side.do_handshake()
        except ssl.SSLError as error:
            return f"{CERT_FILE} is not valid under {CA_FILE} ({getattr(error, 'verify_message', error.reason)})"
        return ""


class Certificates:
    def __init__(self, folder: Path, client_ca: Path | None = None) -> None:
        """Loads the folder. Raises InputError."""
        # Why the folder's files are not the ones in use; empty when they are.
        self.error = ""
        self._folder, self._client_ca = folder, client_ca
        self._lock = threading.RLock()
        self._fingerprint = self._read_fingerprint()
        self.current = self._load()
        if fault := self.current.fault():
            log.warning("%s: %s, so replicas cannot forward to each other", folder, fault)

    def replace(self, ca_bundle: bytes, serving: KeyPair) -> None:
        with self._lock:
            write_folder(self._folder, ca_bundle, serving)
            self.refresh()

    def refresh(self) -> None:
        with self._lock:
            fingerprint = self._read_fingerprint()
            # Refused files are tried again, since they may only have been early.
            if fingerprint == self._fingerprint and not self.error:
                return
            self._fingerprint = fingerprint
            try:
                loaded = self._load()
                if (fault := loaded.fault()) and not self.current.fault():
                    raise unusable(self._folder, fault)
            except InputError as error:
                if str(error) != self.error:
                    log.warning("keeping the last good certificate: %s", error)
                self.error = str(error)
                return
            self.current, self.error = loaded, ""
            log.info("loaded a certificate that expires %s", loaded.certificate.not_valid_after_utc)

    def _read_fingerprint(self) -> list[tuple[int, int, int] | None]:
        files = [self._folder / name for name in (CA_FILE, CERT_FILE, KEY_FILE)]
        return [_stamp_of(file) for file in (*files, self._client_ca) if file]

    def _load(self) -> Credentials:
        cert, key, ca = (self._folder / name for name in (CERT_FILE, KEY_FILE, CA_FILE))
        for file in (cert, key):
            if not file.is_file():
                raise unusable(file, "is missing; make a key pair with `gpuwarden certs`")
        server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # The API server never resumes a session, and shakes hands hundreds of times for one large gang.
        server.num_tickets = 0
        try:
            certificate = x509.load_pem_x509_certificate(cert.read_bytes())
            peer_name = names_in(certificate)[0].replace("*", "any")
            for context in (server, client):
                context.minimum_version = ssl.TLSVersion.TLSv1_2
                context.load_cert_chain(cert, key, password=lambda: "")
        except (x509.ExtensionNotFound, IndexError):
            raise unusable(cert, "has no subject alternative name, so the API server would refuse it") from None
        except (OSError, ValueError) as error:
            raise unusable(cert, f"is not a PEM certificate that matches {KEY_FILE} ({error})") from None
        # Without a ca.crt, the replicas trust the certificate that they share.
        own_trust = ca if ca.is_file() else cert
        client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        authorities = _trust(client, own_trust)
        if self._client_ca:
            # Optional at this level, because a kubelet's probes bring no certificate.
            server.verify_mode = ssl.CERT_OPTIONAL
            server.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            _trust(server, self._client_ca)
            _trust(server, own_trust)
        return Credentials(server, client, peer_name, certificate, authorities)


def _trust(context: ssl.SSLContext, file: Path) -> tuple[x509.Certificate, ...]:
    try:
        context.load_verify_locations(file)
        return tuple(x509.load_pem_x509_certificates(file.read_bytes()))
    except (OSError, ValueError) as error:
        raise unusable(file, f"holds no usable PEM certificate ({error})") from None


def _stamp_of(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
