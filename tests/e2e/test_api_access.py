"""Who may use muster's HTTP API, as judged by the real API server's RBAC."""

import base64
import secrets
import socket
import ssl
from contextlib import ExitStack, closing, suppress

import yaml

from harness import eventually, queue_file, run_muster, tfjob
from harness.api import Api, job_path
from harness.muster import Muster
from sandbox.api import NETWORK_ERRORS
from sandbox.processes import reserve_port

HOME = "muster-system"
RBAC = "rbac.authorization.k8s.io"

# This resolves to 127.0.0.1, and muster does not take it for loopback. So the rules for other
# addresses are tested without opening a port to the network.
ELSEWHERE = "127.1"

READS = ["overview", "jobs", "nodes", "queue-file", "/ws/v1/partitions", "/ws/v1/metrics"]


class User:
    """A new service account, with no rights at first."""

    def __init__(self, cluster, api):
        self.cluster, self.name = cluster, f"user-{secrets.token_hex(3)}"
        cluster.create({"kind": "ServiceAccount", "metadata": {"name": self.name}})
        self.token = cluster.kubectl("create", "token", self.name).strip()
        self.api = api.with_token(self.token)

    def bind(self, kind, role, namespace=None):
        subject = {"kind": "ServiceAccount", "name": self.name, "namespace": self.cluster.namespace}
        self.cluster.create(
            {
                "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
                "metadata": {"name": f"{self.name}-{role}", "namespace": namespace},
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
                "subjects": [subject],
            }
        )

    def grant(self, namespace, verbs, resources, **more):
        name = f"role-{secrets.token_hex(3)}"
        rule = {"apiGroups": ["", "kubeflow.org"], "verbs": verbs, "resources": resources, **more}
        metadata = {"name": name, "namespace": namespace}
        self.cluster.create({"kind": "Role", "metadata": metadata, "rules": [rule]})
        self.bind("Role", name, namespace)

    def wait_allowed(self, method, path, body=None):
        eventually(lambda: self.api.send(method, path, body).status == 200, f"{method} {path}")


def test_a_user_has_only_their_own_rights(cluster, muster, api):
    cluster.add_node("a")
    other = cluster.add_namespace(f"{cluster.namespace}-other")
    text = yaml.safe_dump(queue_file(team={}))
    metadata = {"name": "muster-config", "namespace": HOME}
    cluster.create({"kind": "ConfigMap", "metadata": metadata, "data": {"queues.yaml": text}})
    muster.start()
    manifest = tfjob("job", queue="root.team")
    mine = cluster.submit(manifest)
    theirs = cluster.submit(manifest | {"metadata": manifest["metadata"] | {"namespace": other}})
    for job in (mine, theirs):
        job.wait_pods(1)
    user = User(cluster, api)
    user.grant(cluster.namespace, ["get", "create", "patch", "delete"], ["pods/log", "tfjobs"])
    edit = {"text": text + "# edited\n", "version": api.get("queue-file")["version"]}

    def requests(job):
        return [
            ("GET", f"pods/{job.namespace}/job-worker-0/log", None),
            ("GET", f"pods/{job.namespace}/job-worker-0", None),
            ("POST", f"what-if?namespace={job.namespace}", manifest),
            ("POST", f"{job_path(job)}/suspend", None),
            ("DELETE", job_path(job), None),
        ]

    for request in requests(mine):
        user.wait_allowed(*request)
    assert mine.get() is None

    smuggled = ("POST", f"what-if?namespace={cluster.namespace}", theirs.get())
    for request in [*requests(theirs), smuggled, ("PUT", "queue-file", edit)]:
        status, message = user.api.refusal(*request)
        assert (status, user.name in message) == (403, True), request
        assert api.with_token(None).refusal(*request)[0] == 401
        assert api.with_token("made-up").refusal(*request)[0] == 401
    assert not theirs.get()["spec"]["runPolicy"].get("suspend")
    assert cluster.get("ConfigMap", "muster-config", HOME)["data"]["queues.yaml"] == text

    user.grant(HOME, ["update"], ["configmaps"], resourceNames=["muster-config"])
    user.wait_allowed("PUT", "queue-file", edit)
    assert user.token not in muster.log()


def test_beyond_loopback_reading_needs_a_token_and_a_right(cluster, muster, api):
    muster.start(host=ELSEWHERE)
    anonymous, user, scraper = api.with_token(None), User(cluster, api), User(cluster, api)
    for path in ("/", "/healthz", "/readyz"):
        assert anonymous.send("GET", path).status == 200
    for path in [*READS, "/metrics"]:
        assert anonymous.refusal("GET", path)[0] == 401
        assert user.api.refusal("GET", path)[0] == 403
    assert anonymous.refusal("GET", "session")[0] == 401
    assert anonymous.refusal("POST", "/ws/v1/validate-conf", "")[0] == 401
    session = anonymous.send("GET", "session", headers={"Authorization": f"Bearer {user.token}"})
    assert session.json()["user"].endswith(user.name)

    user.grant(cluster.namespace, ["list"], ["pods"])
    user.wait_allowed("GET", f"jobs?namespace={cluster.namespace}")
    for path in ("jobs", "jobs?namespace=default", f"nodes?namespace={cluster.namespace}"):
        assert user.api.refusal("GET", path)[0] == 403
    assert user.api.refusal("GET", f"jobs/default/tfjob/a?namespace={cluster.namespace}")[0] == 403

    scraper.bind("ClusterRole", "system:monitoring")
    scraper.wait_allowed("GET", "/metrics")
    assert scraper.api.refusal("GET", "overview")[0] == 403
    user.bind("ClusterRole", "muster-reader")
    for path in READS:
        user.wait_allowed("GET", path)


def test_its_own_certificate_is_kept_in_a_secret_across_restarts(cluster, muster):
    secret = ("Secret", "muster-api", "muster-system")
    muster.start(flags=["--tls-auto"], wait=False)
    made = eventually(lambda: cluster.get(*secret))["data"]
    tls = ssl.create_default_context(cadata=base64.b64decode(made["ca.crt"]).decode())

    def is_trusted_as(host):
        with suppress(OSError), socket.create_connection(("127.0.0.1", muster.port)) as plain:
            return tls.wrap_socket(plain, server_hostname=host).close() is None
        return False

    muster.restart(wait=False)
    eventually(lambda: is_trusted_as("muster.muster-system.svc"))
    assert list(map(is_trusted_as, ("localhost", "127.0.0.1", "other"))) == [True, True, False]
    assert (cluster.get(*secret)["data"], muster.ready()) == (made, False)


def test_anonymous_reading_over_tls_allows_no_more_than_reading(sandbox, muster):
    pki = sandbox.layout.pki
    flags = ["--tls-cert", pki.certificate("server"), "--tls-key", pki.key("server")]
    muster.start(flags=[*map(str, flags), "--anonymous-read"], host=ELSEWHERE, wait=False)
    api = Api(muster.port, tls=pki.client_tls())

    def ready():
        with suppress(*NETWORK_ERRORS):
            return api.send("GET", "/readyz").status == 200
        return False

    eventually(ready)
    assert not muster.ready()
    for path in READS:
        assert api.send("GET", path).status == 200
    assert api.get("session")["anonymousRead"]
    assert api.refusal("POST", "what-if", tfjob("x"))[0] == 401
    assert api.send("GET", "jobs", headers={"Host": "muster.muster-system.svc:9080"}).status == 200
    assert api.refusal("GET", "jobs", headers={"Host": "rebound.example"})[0] == 403


def test_foreign_hosts_and_origins_are_refused(muster, api):
    muster.start(flags=["--allowed-hosts", "gpus.example, other.example"])
    anonymous = api.with_token(None)
    for headers, status in [
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "[::1]:1234"}, 200),
        ({"Host": "GPUs.example"}, 200),
        ({"Origin": f"http://127.0.0.1:{muster.port}"}, 200),
        ({"Origin": "https://other.example"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Host": "gpus.example.rebound.example"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        for path in ("overview", "/ws/v1/clusters", "/metrics", "/"):
            answer = api.send("GET", path, headers=headers)
            assert answer.status == status, (path, headers)
            assert "Access-Control-Allow-Origin" not in answer.headers

    proxied = {"Host": "cluster.example", "X-Forwarded-Uri": "/proxy/api/v1/overview"}
    assert anonymous.refusal("GET", "overview", headers=proxied)[0] == 401
    assert api.send("GET", "overview", headers=proxied).status == 200


def test_a_caller_is_refused_while_the_api_server_cannot_check(muster, proxy, api):
    muster.start(via=proxy)
    fault = proxy.fail("POST .*/subjectaccessreviews")
    assert api.refusal("POST", "what-if", tfjob("x"))[0] == 502
    fault.lift()

    held = proxy.hold("POST .*/tokenreviews")
    with ExitStack() as stack:
        for _ in range(32):
            stack.enter_context(closing(api.open("POST", "what-if", tfjob("x"))))
        held.wait_hits()
        eventually(lambda: api.metrics()["muster_kube_requests_pending"] >= 32)
        assert api.refusal("POST", "what-if", tfjob("x"))[0] == 429
        assert api.get("overview")
    held.lift()
    eventually(lambda: api.send("POST", "what-if", tfjob("x")).status == 200)


def test_a_replica_that_stands_by_gives_metrics_and_says_what_it_is(sandbox, muster, api, tmp_path):
    flags = ["--leader-elect", "--lease-duration", "60s"]
    muster.start(flags=flags)
    (tmp_path / "second").mkdir()
    with reserve_port() as one, reserve_port() as two, ExitStack() as stack:
        second = Muster(sandbox, tmp_path / "second", (one.getsockname()[1], two.getsockname()[1]))
        stack.callback(second.check_log)
        stack.callback(second.stop)
        second.start(flags=flags, host=ELSEWHERE, wait=False)
        eventually(lambda: "listening" in second.log())
        standby = Api(second.port, api.token)
        assert (api.metrics()["muster_leader"], standby.metrics()["muster_leader"]) == (1, 0)
        assert standby.refusal("GET", "jobs") == (503, "this replica of muster is not the leader")


def test_a_user_of_one_namespace_sees_only_its_use(cluster, muster, api):
    cluster.add_node("a", gpus=2)
    other = cluster.add_namespace(f"{cluster.namespace}-other")
    muster.start(queue_file(team={"properties": {"budget.gpu-hours": 1000}}), host=ELSEWHERE)
    for namespace in (cluster.namespace, other):
        manifest = tfjob("train", 1, gpus=1, queue="root.team")
        manifest["metadata"]["namespace"] = namespace
        cluster.submit(manifest)
    eventually(lambda: len(api.names("usage?by=namespace")) == 2, "both to be counted")
    user = User(cluster, api)
    user.grant(cluster.namespace, ["list"], ["pods"])
    own = f"usage?by=namespace&namespace={cluster.namespace}"
    user.wait_allowed("GET", own)
    assert (user.api.names(own), user.api.get(own)["budgets"]) == ([cluster.namespace], [])
    for path in ("usage", "usage?namespace=", f"usage?namespace={other}"):
        assert user.api.refusal("GET", path)[0] == 403

    login = ["--kubeconfig", cluster.kubeconfig, "--token", user.token]
    shown = run_muster(
        "usage", f"--server=http://127.0.0.1:{muster.port}", "--by=namespace", *login
    )
    assert cluster.namespace in shown.stdout and other not in shown.stdout
