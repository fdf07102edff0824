"""The five routes."""

import re
import time
from functools import partial

import flask
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import RequestEntityTooLarge

from webhook.admission.admitter import Phase
from webhook.admission.registration import TIMEOUT_SECONDS
from webhook.admission.review import MAX_REVIEW_BYTES, BadReview, denied, parse_review, render_review
from webhook.server.forwarding import FORWARDED_HEADER
from webhook.server.replica import Replica
from webhook.state.leadership import NotLeader

# The worker puts a function here that closes the connection after the response.
CLOSE_CONNECTION = "gpuwarden.close"
_PHASES: tuple[Phase, ...] = ("mutate", "validate")


def create_app(replica: Replica) -> flask.Flask:
    app = flask.Flask("gpuwarden")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REVIEW_BYTES
    for phase in _PHASES:
        app.add_url_rule(f"/{phase}", phase, partial(_review, replica, phase), methods=["POST"])

    @app.get("/healthz")
    def healthz() -> flask.Response:
        return _text(200, "ok")

    @app.get("/readyz")
    def readyz() -> flask.Response:
        unreadiness = replica.unreadiness()
        return _text(503, unreadiness) if unreadiness else _text(200, "ok")

    @app.get("/metrics")
    def metrics() -> flask.Response:
        return flask.Response(replica.metrics.render(), content_type=CONTENT_TYPE_LATEST)

    return app


def _review(replica: Replica, phase: Phase) -> flask.Response:
    started, http = time.monotonic(), flask.request
    if replica.options.client_ca and not _client_is_known(replica):
        return _refusal(403, "gpuwarden takes reviews only from the API server, and this client did not prove to be it")
    try:
        body = http.get_data(cache=False)
        if len(body) >= MAX_REVIEW_BYTES:
            raise RequestEntityTooLarge
        request = parse_review(body)
    except RequestEntityTooLarge:
        return _refusal(
            413, f"gpuwarden reads reviews of up to {MAX_REVIEW_BYTES // 2**20} MiB, and this one is larger"
        )
    except BadReview as error:
        return _refusal(400, str(error), error.uid)
    if FORWARDED_HEADER in http.headers:
        try:
            reply = replica.dispatcher.answer_here(phase, request)
        except NotLeader:
            # One hop only: the sender looks for the leader again.
            return _text(421, "this replica does not hold the Lease")
    else:
        reply = replica.dispatcher.answer(phase, request, body, _patience(http.query_string))
        replica.metrics.latency.labels(phase).observe(time.monotonic() - started)
    if reply.forwarded or replica.draining:
        # The API server's next connection may land on the leader.
        _close_connection()
    return flask.Response(reply.body, content_type="application/json")


def _patience(query: bytes) -> float:
    """How long to try. The API server says how long it waits; an answer of ours is more use than its timeout."""
    stated = re.search(rb"timeout=(\d{1,3})s", query)
    return max(0.5, (int(stated[1]) if stated else TIMEOUT_SECONDS) - 2.0)


def _client_is_known(replica: Replica) -> bool:
    """Whether the client may send reviews. The handshake has verified any certificate that was offered."""
    peer = flask.request.environ["gunicorn.socket"].getpeercert()
    if not peer or not replica.options.client_names:
        return bool(peer)
    names = {value for part in peer["subject"] for key, value in part if key == "commonName"}
    hosts = {value for _, value in peer.get("subjectAltName", ())}
    return bool(names & set(replica.options.client_names)) or replica.certificates.current.peer_name in hosts


def _refusal(status: int, message: str, uid: str = "") -> flask.Response:
    """A denial. With a UID to answer to, the API server shows the message; without, only the status is left."""
    _close_connection()
    body = render_review(uid, denied(400 if status == 413 else status, message))
    return flask.Response(body, 200 if uid else status, content_type="application/json")


def _close_connection() -> None:
    if close := flask.request.environ.get(CLOSE_CONNECTION):
        close()


def _text(status: int, text: str) -> flask.Response:
    return flask.Response(text + "\n", status, content_type="text/plain; charset=utf-8")
