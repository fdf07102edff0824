"""Someone else's admission webhook, for tests of what happens between our answer and the store."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.builders import pod
from webhook.sandbox.processes import LOOPBACK, free_port, wait_until

# It sees only objects with this label.
LABEL = "example.com/sibling"


def add_sibling(lab, phase, respond, **fields):
    """`respond(object)` gives a JSON Patch, a refusal's message, or None. It runs after gpuwarden's mutation."""
    certs, port, probed = lab.replicas[0].cert_dir, free_port(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            response = {"uid": request["uid"], "allowed": True}
            if request.get("name") == "probe":
                probed.set()
            elif isinstance(result := respond(request["object"]), str):
                response |= {"allowed": False, "status": {"code": 403, "message": result}}
            elif result:
                response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(result).encode()).decode()}
            body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certs / "tls.crt", certs / "tls.key")
    server = ThreadingHTTPServer((LOOPBACK, port), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.cleanup.callback(server.server_close)
    lab.cleanup.callback(server.shutdown)

    webhook = {
        "name": "sibling.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "objectSelector": {"matchExpressions": [{"key": LABEL, "operator": "Exists"}]},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "clientConfig": {
            "url": f"https://{LOOPBACK}:{port}/",
            "caBundle": base64.b64encode((certs / "ca.crt").read_bytes()).decode(),
        },
        **fields,
    }
    # Mutating webhooks run in the order of their names.
    configuration = {"metadata": {"name": "zz-sibling"}, "webhooks": [webhook]}
    lab.api.request("POST", f"/apis/admissionregistration.k8s.io/v1/{phase}webhookconfigurations", configuration)
    probe = pod("probe", 0, labels={LABEL: "probe"})
    wait_until(lambda: lab.post(probe, dry_run=True) and probed.is_set(), "the API server to call the sibling")
