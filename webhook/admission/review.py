"""The AdmissionReview envelope, in and out."""

import base64
import contextlib
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from webhook.model.json_text import BadJson, deeper_than, read_json
from webhook.model.raw import Json, dotted
from webhook.model.text import printable

API_VERSION = "admission.k8s.io/v1"
# The API server takes bodies of 3 MiB, and an update carries two objects and an envelope.
MAX_REVIEW_BYTES = 7 * 2**20
_MAX_DEPTH = 255
_STATUS_REASONS = {400: "BadRequest", 403: "Forbidden", 409: "AlreadyExists", 503: "ServiceUnavailable"}


class _Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, strict=True)


class UserInfo(_Wire):
    username: str = ""


class Request(_Wire):
    uid: str = Field(min_length=1)
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    namespace: str = ""
    sub_resource: str = ""
    user_info: UserInfo = UserInfo()
    dry_run: bool | None = False
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None


class _Review(_Wire):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: Request


class BadReview(ValueError):
    def __init__(self, cause: str, uid: str = "") -> None:
        super().__init__(f"gpuwarden cannot read this AdmissionReview: {cause}")
        self.uid = uid


@dataclass(frozen=True, slots=True)
class Response:
    allowed: bool = True
    code: int = 200
    message: str = ""
    patch: list[Json] = field(default_factory=list)
    warnings: tuple[str, ...] = ()
    annotations: dict[str, str] = field(default_factory=dict)


ALLOWED = Response()


def denied(code: int, message: str) -> Response:
    return Response(allowed=False, code=code, message=message)


def parse_review(body: bytes) -> Request:
    try:
        data = read_json(body)
    except BadJson as error:
        raise BadReview(f"not JSON, or nested too deeply ({error})") from None
    # The innermost value is a level too.
    if deeper_than(data, _MAX_DEPTH - 1):
        raise BadReview(f"nested more than {_MAX_DEPTH} levels deep", _uid_in(data))
    try:
        return _Review.model_validate(data).request
    except ValidationError as error:
        causes = (f"{dotted(each['loc']) or 'body'}: {each['msg']}" for each in error.errors())
        raise BadReview("; ".join(causes), _uid_in(data)) from None


def _uid_in(data: Any) -> str:
    with contextlib.suppress(KeyError, TypeError):
        if isinstance(uid := data["request"]["uid"], str):
            return uid
    return ""


def render_review(uid: str, response: Response) -> bytes:
    body: Json = {"uid": uid, "allowed": response.allowed}
    if not response.allowed:
        reason = _STATUS_REASONS.get(response.code, "InternalError")
        body["status"] = {"code": response.code, "reason": reason, "message": response.message}
    if response.patch:
        body |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(response.patch)).decode()}
    if response.warnings:
        # The API server drops a warning that holds a newline or a control character.
        body["warnings"] = [printable(line.strip()) for each in response.warnings for line in each.split("\n")]
    if response.annotations:
        body["auditAnnotations"] = response.annotations
    return msgspec.json.encode({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": body})
