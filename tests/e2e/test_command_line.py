"""`muster queues`, `jobs`, `nodes`, `why`, `try`, `pods` and `logs`, as people run them."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from harness import GPU, eventually, job, queue_file, role, run_muster, tfjob
from harness.workloads import (
    add_jobset_crd,
    add_one_of_each_kind,
    batch_job,
    queued_reason,
    wait_event,
)
from sandbox.cluster import find_muster

USAGE, WOULD_WAIT, NOT_FOUND, REFUSED, UNREACHABLE = 2, 3, 4, 5, 6
QUEUES = queue_file(
    team={"resources": {"guaranteed": {GPU: 4}, "max": {GPU: 6}}},
    lab={"queues": [{"name": "a"}, {"name": "b"}]},
)


@pytest.fixture
def environment(cluster, tmp_path):
    """With a kubeconfig of its own, which a test may edit."""
    kubeconfig = shutil.copy(cluster.kubeconfig, tmp_path / "user.kubeconfig")
    kept = {name: value for name, value in os.environ.items() if not name.startswith("MUSTER_")}
    return kept | {"KUBECONFIG": str(kubeconfig)}


@pytest.fixture
def cli(environment):
    def run(*arguments, status=0, **options):
        result = run_muster(*arguments, **({"env": environment} | options))
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def busy(cluster, muster):
    """`first` runs in root.team, and `second` waits for its quota."""
    cluster.add_nodes(2, gpus=4)
    muster.start(QUEUES)
    first = cluster.submit(tfjob("first", 2, gpus=2, queue="root.team"))
    first.wait_pods(2)
    first.wait("Running")
    # A job is Running from its first pod on, and the commands may have only its status to read.
    eventually(lambda: first.status()["replicaStatuses"]["Worker"].get("active") == 2)
    second = cluster.submit(tfjob("second", 2, gpus=2, queue="root.team"))
    second.wait("Queued", saying=GPU)
    return first, second


def rows(result):
    """A table's rows by their first cell, each as a dict by heading."""
    lines = result.stdout.split("\n\n")[0].splitlines()
    headings, *cells = (re.split(r"(?<=[^\s│]) {3,}", line) for line in lines)
    return {row[0]: dict(zip(headings, row, strict=True)) for row in cells}


def edit_kubeconfig(environment, edit):
    file = Path(environment["KUBECONFIG"])
    config = json.loads(file.read_text())
    edit(config["clusters"][0]["cluster"], config["users"][0]["user"])
    file.write_text(json.dumps(config))


def test_with_the_daemon(cluster, busy, cli):
    first, _ = busy
    queues = rows(cli("queues"))
    assert list(queues) == ["root", "├─ lab", "│  ├─ a", "│  └─ b", "└─ team"]
    team = queues["└─ team"]
    assert (team["NVIDIA.COM/GPU"], team["RUNNING"], team["WAITING"]) == ("4/4/6", "1", "1")
    assert cli("queues", "root.lab", "-o=name").stdout.split() == [
        "root.lab",
        "root.lab.a",
        "root.lab.b",
    ]
    cli("queues", "root.absent", status=NOT_FOUND)

    listed = cli("jobs")
    assert listed.stderr == ""
    second = rows(listed)["tfjob/second"]
    assert (second["GPUS"], second["PLACE"], second["REASON"]) == ("4", "1", "QueueFull")
    assert "1 of 1 in line" in cli("why", "tfjob/second").stdout
    assert rows(cli("pods", "-j", "first"))["first-worker-1"]["GPUS"] == "2"

    node = first.placement()["first-worker-0"]
    assert "root.team=" in rows(cli("nodes"))[node]["QUEUES"]
    in_use = cli("nodes", "--queue", "root.team", "-oname").stdout.split()
    assert set(in_use) == {f"node/{name}" for name in first.placement().values()}


@pytest.mark.parametrize("daemon", ["running", "stopped"])
def test_jobs_why_pods_and_logs_need_only_the_api_server(cluster, muster, busy, cli, daemon):
    first, second = busy
    if daemon == "stopped":
        muster.stop()
    listed = cli("jobs")
    assert ("no live detail: cannot reach muster" in listed.stderr) == (daemon == "stopped")
    assert [(r["QUEUE"], r["STATE"], r["PODS"]) for r in rows(listed).values()] == [
        ("root.team", "Running", "2/2"),
        ("root.team", "Waiting", "0/2"),
    ]
    assert cli("jobs", "--state", "waiting", "-oname").stdout == "tfjob/second\n"
    assert cli("jobs", "FIR", "-q", "root.team", "-oname").stdout == "tfjob/first\n"
    assert "No jobs" in cli("-n", "default", "jobs").stderr
    everywhere = json.loads(cli("jobs", "-A", "-n", "default", "-o", "json").stdout)["items"]
    assert [item["uid"] for item in everywhere] == [first.uid, second.uid]

    for name in (["tfjob/second"], ["tfjobs.kubeflow.org", "second"], ["second"]):
        why = cli("why", *name).stdout
        assert "QueueFull" in why
        assert second.condition("Queued")["message"] in why
    assert "is it second?" in cli("why", "secnod", status=NOT_FOUND).stderr
    assert "no pytorchjob/second" in cli("why", "pytorchjob/second", status=NOT_FOUND).stderr

    pods = rows(cli("pods", "-j", "tfjob/first"))
    assert {name: row["NODE"] for name, row in pods.items()} == first.placement()
    assert "no pods until it is admitted" in cli("pods", "-j", "tfjob/second").stderr

    assert cli("logs", "first-worker-1", "-j", "tfjob/first").stdout == first.logs("worker-1")
    assert cli("logs", "worker-1", "-j", "first").stdout == first.logs("worker-1")
    assert cli("logs", "tfjob/first").stdout == first.logs("worker-0")
    assert len(cli("logs", "first-worker-0", "--tail=1").stdout.splitlines()) == 1
    cli("logs", "first-worker-0", "-j", "tfjob/second", status=NOT_FOUND)
    cli("queues", status=UNREACHABLE if daemon == "stopped" else 0)


def test_try(cluster, busy, environment, cli):
    def attempt(manifest, *flags, status=0):
        return cli("try", "-f", "-", *flags, input=yaml.safe_dump(manifest), status=status)

    fits = tfjob("fits", 2, gpus=1, queue="root.team")
    assert "tfjob/fits would start now in root.team" in attempt(fits).stdout
    assert len(json.loads(attempt(fits, "-ojson").stdout)["placements"]) == 2
    too_much = tfjob("large", 3, gpus=1, queue="root.team")
    assert "QueueFull" in attempt(too_much, status=WOULD_WAIT).stdout
    assert "replicas" in attempt(tfjob("bad", -1), status=1).stderr
    assert cluster.get("TFJob", "fits") is None

    token = cluster.sandbox.layout.pki.admin_token()
    edit_kubeconfig(environment, lambda _, user: user.pop("token"))
    assert "pass --token" in attempt(fits, status=REFUSED).stderr
    attempt(fits, "--token", token)


def test_following_a_log_until_its_pod_fails(cluster, muster, environment, cli):
    cluster.add_nodes(1)
    muster.start()
    hostile = "\x1b]0;title\x07\x1b[31mred\x1b[0m\u202e"
    roles = {"Master": role(command=[hostile], restart="Never")}
    noisy = cluster.submit(job("PyTorchJob", "noisy", roles))
    noisy.wait_pods(1)
    assert hostile in cli("logs", "-j", "noisy", "--raw").stdout

    command = [find_muster(), "logs", "-f", "-j", "pytorchjob/noisy"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as follower:
        follower.stdout.readline()
        noisy.end_pods(exit_code=7)
        rest = follower.stdout.read()
    assert follower.returncode == 0
    assert rest.startswith("command: \\x1b]0;title\\x07red\\u202e\n")
    assert rest.endswith("exit code 7\n")
    noisy.wait("Failed")
    eventually(lambda: "pytorchjob/noisy failed" in cli("why", "noisy").stdout)
    assert "noisy-master-0: Error: pytorch exited with code 7" in cli("why", "noisy").stdout


def test_what_people_wrote_stays_text(cluster, cli):
    hostile = "\x1b[2J\x9b\u202e\nforged"
    cluster.submit(tfjob("odd"))
    condition = {"type": "Queued", "status": "True", "reason": hostile, "message": hostile}
    cluster.patch("TFJob", "odd", {"status": {"conditions": [condition]}}, subresource="status")
    for command in (["jobs"], ["why", "odd"]):
        assert "\\x1b[2J\\x9b\\u202e\\nforged" in cli(*command).stdout
    as_json = cli("why", "odd", "-ojson").stdout
    assert as_json.isascii()
    assert json.loads(as_json)["message"] == hostile


def test_other_controllers_workloads_with_and_without_the_daemon(cluster, muster, admission, cli):
    cluster.add_node("a", gpus=6)
    add_jobset_crd(cluster)
    admission.start(QUEUES)
    cluster.create(batch_job("first", 2, gpus=3))
    eventually(lambda: cluster.get("Job", "first")["status"].get("ready") == 2)
    cluster.create(batch_job("unqueued", 0, queue=None))
    waiting = [f"{kind.lower()}/{name}" for name, kind in add_one_of_each_kind(cluster).items()]
    for name in ("batch", "set"):
        wait_event(cluster, "Queued", "QueueFull", name)
    for name in ("lone", "left", "right"):
        eventually(lambda name=name: queued_reason(cluster, name).startswith("QueueFull"))

    for _ in ("with the daemon", "without"):
        listed = {
            name: (r["QUEUE"], r["STATE"], r["PODS"]) for name, r in rows(cli("jobs")).items()
        }
        assert listed == {
            "job/first": ("root.team", "Running", "2/2"),
            "job/batch": ("root.team", "Waiting", "0/2"),
            "jobset/set": ("root.team", "Waiting", "0/2"),
            "podgroup/pair": ("root.team", "Waiting", "0/2"),
            "pod/lone": ("root.team", "Waiting", "0/1"),
        }
        for name in waiting:
            assert re.search(
                r"Reason: +QueueFull\n +Why: +Queue root.team", cli("why", name).stdout
            )
        assert set(rows(cli("pods", "-j", "pair"))) == {"left", "right"}
        assert [row["NODE"] for row in rows(cli("pods", "-j", "job/first")).values()] == ["a", "a"]
        assert "example.test/train" in cli("logs", "job/first").stdout
        assert "no queue label" in cli("why", "job/unqueued", status=1).stderr
        cli("why", "podgroup/absent", status=NOT_FOUND)
        muster.stop()


def test_a_user_without_rights_is_refused(cluster, environment, cli):
    token = cluster.kubectl("create", "token", "default").strip()
    edit_kubeconfig(environment, lambda _, user: user.clear())
    for command in (["jobs"], ["why", "tfjob/a"], ["logs", "a"]):
        assert "forbidden" in cli(*command, "--token", token, status=REFUSED).stderr
    assert "credentials" in cli("jobs", "--token", "wrong", status=REFUSED).stderr


@pytest.mark.parametrize("scheme", ["", "https:"])
def test_through_the_service_proxy(muster, environment, cli, scheme):
    calls = []
    muster.start(QUEUES)
    edit_kubeconfig(environment, lambda server, _: server.pop("extensions"))
    assert 'services "muster" not found' in cli("queues", status=UNREACHABLE).stderr
    assert (
        "root.team" in cli("queues", "-oname", f"--server=http://127.0.0.1:{muster.port}/").stdout
    )

    # The real proxy will not dial loopback, so this one stands in, and drops Authorization too.
    class ServiceProxy(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append((self.path, "X-Muster-Token" in self.headers))
            self.send_response(503 if scheme else 200)
            self.end_headers()

        def do_POST(self):
            calls.append((self.path, "X-Muster-Token" in self.headers))
            path = self.path.partition("/proxy")[2]
            body = self.rfile.read(int(self.headers["Content-Length"]))
            kept = {name: self.headers[name] for name in ("Content-Type", "X-Muster-Token")}
            reply = muster.request("POST", path, body, kept)
            self.send_response(reply.status)
            self.end_headers()
            self.wfile.write(reply.text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), ServiceProxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_port}"
        edit_kubeconfig(environment, lambda server, _: server.update(server=url))
        manifest = json.dumps(tfjob("a", queue="root.team"))
        cli("try", "-f-", "--service=ml/queue:80", input=manifest, status=WOULD_WAIT)
        proxy.shutdown()
    # No token is sent before it is known whether the daemon serves TLS.
    services = "/api/v1/namespaces/ml/services"
    assert [(path.partition("?")[0], has_token) for path, has_token in calls] == [
        (f"{services}/queue:80/proxy/healthz", False),
        (f"{services}/{scheme}queue:80/proxy/api/v1/what-if", True),
    ]


def test_as_a_kubectl_plugin_with_completion(cluster, environment, cli, tmp_path):
    cluster.submit(tfjob("mnist"))
    environment["PATH"] = f"{find_muster().parent}:{environment['PATH']}"
    kubectl = cluster.sandbox.settings.programs["kubectl"]

    def output(*command):
        return subprocess.check_output(command, env=environment, text=True).split()

    assert output(kubectl, "muster", "jobs", "-oname") == ["tfjob/mnist"]
    assert "tfjob/mnist" in output(kubectl, "__complete", "muster", "why", "tf")

    def bash(*words):
        script = 'source <(muster completion bash); COMP_WORDS=(muster "$@"); COMP_CWORD=$#; '
        return output("bash", "-c", script + '_muster muster; echo "${COMPREPLY[@]}"', "-", *words)

    assert bash("q") == ["queues"]
    assert bash("cancel", "") == bash("submit", "a", "--after", "") == ["tfjob/mnist"]
    assert bash("submit", "a", "--gp") == ["--gpus"]
    assert bash("submit", "a", "--", "--gp") == []
    held = output(kubectl, "muster", "hold", "mnist", "--dry-run")
    assert held == ["tfjob/mnist", "held", "(dry", "run)"]
    assert bash("logs", "--fo") == ["--follow"]
    assert bash("pods", "-j", "") == ["tfjob/mnist"]
    assert bash("-n", "default", "why", "") == []

    (tmp_path / ".sandbox").mkdir()
    (tmp_path / ".sandbox/kubeconfig").write_text(cluster.kubeconfig.read_text())
    assert "tfjob/mnist" in cli("jobs", cwd=tmp_path, env={"HOME": str(tmp_path)}).stdout


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("jobs -o xml", '"xml" is not json, wide or name'),
        ("jobs --state done", '"done" is not waiting'),
        ("why tfjob/", "is not KIND/NAME"),
        ("pods", "-j KIND/NAME"),
        ("logs", "name a pod"),
        ("try", "-f FILE"),
        ("jobs --me --user a", "not both"),
        ("submit a", "--image"),
        ("submit a -i i python -n 3", 'unexpected argument "python"'),
        ("submit A_ -i i", "metadata.name"),
        ("submit a -i i --nodes 0", "--nodes must be from 1"),
        ("submit a -i i --time 4:30", '"4:30" is not a time'),
        ("submit a -i i --mem 4096000", "with a unit"),
        ("submit a -i i --volume /home:/data", "PersistentVolumeClaim"),
        ("submit a -i i --env UNSET", "a variable that is set here"),
        ("submit a -i i --begin 22:00", "--begin"),
        ("submit a -i i -- \udcff", "not UTF-8"),
        ("cancel", "name a job"),
        ("cancel --all-users", "name a job"),
        ("cancel --user bob", "name a job"),
        ("cancel --queue=", "is empty"),
        ("hold a --all", "not both"),
        ("top a -A", "one namespace"),
        ("nodes --server 127.0.0.1:1", "must start with http"),
    ],
)
def test_mistakes(command, complaint, tmp_path):
    result = run_muster(*command.split(), env={"HOME": str(tmp_path)}, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (USAGE, "")
    assert complaint in result.stderr
    assert (
        f"Examples:\n  muster {command.split()[0]}" in run_muster("help", command.split()[0]).stdout
    )


def test_too_few_open_files_is_named(tmp_path):
    complaints = []
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        jobs = [find_muster(), "jobs", f"--server=http://127.0.0.1:{closed.getsockname()[1]}"]
        for most in range(8, 16):
            command = ["/bin/sh", "-c", f'ulimit -n {most} && exec "$@"', "sh", *jobs]
            result = subprocess.run(
                command, capture_output=True, text=True, env={"HOME": str(tmp_path)}, check=False
            )
            assert result.returncode in (1, UNREACHABLE), result
            if result.returncode == 1:
                complaints.append(result.stderr.lower())
    assert complaints
    assert all("too many open files" in complaint for complaint in complaints)
