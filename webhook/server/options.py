"""Everything that `serve` was told."""

from dataclasses import dataclass, field
from pathlib import Path

from webhook.admission.questions import Answerer
from webhook.admission.registration import DEFAULT_NAME
from webhook.audit.rotation import Rotation
from webhook.kube.api import Connection
from webhook.policy.compiled import DEFAULT_NAMESPACE
from webhook.tls.keeper import Keeping


@dataclass(frozen=True, slots=True)
class Options:
    policy_dir: Path
    cert_dir: Path
    listen: str
    advertise: str
    # None when the cluster comes from files.
    connection: Connection | None
    namespace: str = DEFAULT_NAMESPACE
    # Of the Lease and of both webhook configurations.
    name: str = DEFAULT_NAME
    audit_log: Path | None = None
    audit_rotation: Rotation = field(default_factory=Rotation)
    client_ca: Path | None = None
    client_names: tuple[str, ...] = ()
    drain_seconds: float = 2.0
    # None when something else fills `cert_dir`.
    keeping: Keeping | None = None
    answer: Answerer | None = None
