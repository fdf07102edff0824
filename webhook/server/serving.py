"""gunicorn, set up for one process that owns the caches."""

import sys

import flask
from gunicorn.app.base import BaseApplication

from webhook.admission.registration import TIMEOUT_SECONDS
from webhook.server import gc_tuning
from webhook.server.app import create_app
from webhook.server.forwarding import THREADS
from webhook.server.options import Options
from webhook.server.replica import Replica
from webhook.server.worker import Worker
from webhook.state.cluster import ClusterState
from webhook.tls.contexts import Certificates
from webhook.tls.issuing import CERT_FILE, KEY_FILE

# Longer than the API server keeps an idle connection (90 s): it does not retry on one that we closed.
KEEPALIVE_SECONDS = 120
# A request gives up the interpreter at each read and write, and a busy relist may keep it this long each time.
_SWITCH_SECONDS = 0.001


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: Options, state: ClusterState, certificates: Certificates) -> None:
        self._options, self._state, self._certificates = options, state, certificates
        super().__init__()

    def load_config(self) -> None:
        options = self._options
        settings = {
            "bind": options.listen,
            "workers": 1,
            "worker_class": Worker,
            "threads": THREADS,
            "worker_connections": 4096,
            "keepalive": KEEPALIVE_SECONDS,
            "graceful_timeout": int(options.drain_seconds) + TIMEOUT_SECONDS + 5,
            "certfile": str(options.cert_dir / CERT_FILE),
            "keyfile": str(options.cert_dir / KEY_FILE),
            "control_socket_disable": True,
            "proc_name": "gpuwarden",
            "loglevel": "warning",
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> flask.Flask:
        self.replica = Replica(self._options, self._state, self._certificates)
        self.replica.start()
        gc_tuning.take_over()
        sys.setswitchinterval(_SWITCH_SECONDS)
        return create_app(self.replica)
