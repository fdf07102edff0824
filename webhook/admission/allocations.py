"""The scheduler's write of a ResourceClaim's allocation. No pod gets more devices than it was admitted with.

A template or a claim can be made again, larger, after its pod's admission. This is the one step that comes after that.
"""

from webhook.admission.assumptions import Assumptions
from webhook.admission.review import ALLOWED, Request, Response, denied
from webhook.engine.devices.demands import without_classes
from webhook.model.device_claims import read_claim
from webhook.model.quantities import Resources, excess
from webhook.model.raw import Json, Raw
from webhook.model.text import listed
from webhook.model.workload import POD_RESOURCE, Identity
from webhook.state.claims import CLAIMS
from webhook.state.leadership import Unavailable
from webhook.state.records import read_pod


def is_claim(obj: Json) -> bool:
    return (obj.get("apiVersion"), obj.get("kind")) == (CLAIMS.api_version, CLAIMS.kind)


def validate_allocation(assumptions: Assumptions, request: Request, namespace: str) -> Response:
    """Any replica can answer."""
    raw, old = Raw(request.object), Raw(request.old_object)
    claim, name = read_claim(raw), raw.at("metadata").text("name")
    with assumptions.shared.locked() as state:
        claims = state.catalog.claims
        if not (claims.inventory and claim.allocation and state.policy.enforces(namespace)):
            return ALLOWED
        given = without_classes(claims.allocated(claim, claims.inventory))
        paid = None if old.at("status", "allocation") else claims.paid_for((namespace, name))
    if paid is not None and excess(given, paid):
        return denied(
            403,
            f"[Forbidden] ResourceClaim {namespace}/{name} would get {_shown(given)}, and the pod that pays for it "
            f"was admitted with {_shown(paid) or 'none'}. The claim has changed: submit its pods again",
        )
    known = {each.text("uid") for each in old.at("status").each("reservedFor")}
    for each in raw.at("status").each("reservedFor") if given else ():
        if each.text("resource") != POD_RESOURCE or each.text("uid") in known:
            continue
        try:
            admitted = _admitted_with(assumptions, Identity(POD_RESOURCE, namespace, each.text("name")), name)
        except Unavailable as error:
            return denied(503, f"[Unavailable] gpuwarden cannot check ResourceClaim {namespace}/{name} now: {error}")
        if admitted is not None and excess(given, admitted):
            return denied(
                403,
                f"[Forbidden] ResourceClaim {namespace}/{name} would give pod {each.text('name')} {_shown(given)}, "
                f"and it was admitted with {_shown(admitted) or 'none'}. Its claim has changed: submit it again",
            )
    return ALLOWED


def _admitted_with(assumptions: Assumptions, identity: Identity, claim: str) -> Resources | None:
    """None for a pod whose claims were not counted then, and are charged as they turn out."""
    # The cache may not show yet which claim was made for it.
    obj = assumptions.leadership.fetch(identity)
    own = read_pod(Raw(obj)).claims if obj else None
    entries = {each.entry for each in own.refs if each.claim == claim} if own else set()
    return next((each.amounts for each in own.charges if each.entry in entries), None) if own else None


def _shown(amounts: Resources) -> str:
    return listed(f"{count} {name}" for name, count in without_classes(amounts).items())
