"""Asks the real kube-scheduler where a pod may go, without pinning it and without binding it.

A pin would change the answer, since spread counts only the nodes that a pod's affinity allows. So
the sandbox's default scheduler gets an extender, which sees the nodes that passed every filter. It
lets a pod through only to the node in its name, and refuses the rest in words that name them.
"""

import copy
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.differential.case import CASE_LABEL, NAMESPACE
from harness.schedulers import profile, reconfigured

_DESTINATION = "example.test/destination"
# The first answers about a pod with an ephemeral volume or a claim template come before its claim.
_TOO_EARLY = re.compile(r"waiting for ephemeral volume|-scratch-\d+\W+not found|Claim not created")


class _Extender(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        destination = call["Pod"]["metadata"].get("annotations", {}).get(_DESTINATION)
        passed = [name for name in call["NodeNames"] if name == destination]
        refused = {name: f"allowed <{name}>" for name in call["NodeNames"] if name != destination}
        body = json.dumps({"NodeNames": passed, "FailedNodes": refused}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def refereeing(sandbox):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Extender) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        extender = {"urlPrefix": f"http://127.0.0.1:{server.server_port}", "filterVerb": "filter"}
        try:
            with reconfigured(
                sandbox,
                "default-scheduler",
                profiles=[profile("default-scheduler")],
                extenders=[extender | {"nodeCacheCapable": True, "httpTimeout": "60s"}],
                percentageOfNodesToScore=100,
                podMaxBackoffSeconds=1,
            ):
                yield
        finally:
            server.shutdown()


def _pod(case, role, name):
    manifest = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(role.template)}
    manifest["metadata"] |= {"name": f"{case.name}-{name}", "namespace": NAMESPACE}
    manifest["metadata"]["labels"][CASE_LABEL] = case.name
    return manifest


def probe(case):
    """The case's one pod, which will be answered and never bound."""
    return _pod(case, case.roles[0], "probe")


def witnesses(case):
    """The case's members, each of which can be bound only to its home."""
    pods = []
    for role in case.roles:
        for home in role.homes:
            pods.append(_pod(case, role, f"witness-{len(pods)}"))
            pods[-1]["metadata"]["annotations"][_DESTINATION] = home
    return pods


def refusal(pod):
    """What kube-scheduler last said of a pod that it could not place, or ""."""
    conditions = pod["status"].get("conditions", [])
    return next((c.get("message", "") for c in conditions if c["type"] == "PodScheduled"), "")


def allowed_nodes(pod):
    """None until kube-scheduler has answered a probe."""
    message = refusal(pod)
    if "nodes are available" not in message or _TOO_EARLY.search(message):
        return None
    return set(re.findall(r"allowed <(.*?)>", message))
