"""/api/v1. The `api` fixture checks each reply against the OpenAPI document."""

import json
from contextlib import ExitStack, closing
from datetime import datetime
from urllib.parse import quote

import yaml
from jsonschema import Draft202012Validator

from harness import GPU, eventually, pod, queue_file, tfjob
from harness.api import job_path, openapi

HOME = "muster-system"
OWNER = {"resources": {"guaranteed": {GPU: 2}}, "properties": {"preemption.delay": "0s"}}


def capped(gpus):
    return {"resources": {"max": {GPU: gpus}}}


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


def steps(detail):
    return [step["event"] for step in detail["timeline"] if step.get("reason") != "NotReady"]


def store_queues(cluster, queues):
    metadata = {"name": "muster-config", "namespace": HOME}
    data = {"queues.yaml": yaml.safe_dump(queues), "other": "kept"}
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


def test_a_job_is_followed_from_its_wait_to_its_end(cluster, muster, api):
    cluster.add_nodes(2, gpus=2)
    muster.start(queue_file(team=capped(4)))
    hour = {"activeDeadlineSeconds": 3600}
    first = cluster.submit(tfjob("first", 4, gpus=1, queue="root.team", run_policy=hour))
    running = api.job(first, state="Running")
    second = cluster.submit(tfjob("second", 2, gpus=2, queue="root.team"))
    third = cluster.submit(tfjob("third", 1, gpus=1, queue="root.team"))
    api.job(second, reason="QueueFull")  # either may be the first to join the line
    behind = api.job(third, reason="QueueFull")
    waiting = api.job(second, reason="QueueFull")

    assert running["members"] == dict.fromkeys(running["members"], 4)
    assert (running["gpus"], running["used"][GPU]) == (4, 4)
    assert (waiting["place"], waiting["inLine"], behind["place"]) == (1, 2, 2)
    assert "root.team" in waiting["message"]
    assert seconds(waiting["estimatedStart"]) == seconds(running["admittedAt"]) + 3600
    assert "estimatedStart" not in behind
    assert [(j["name"], j.get("place")) for j in api.get("jobs")["items"]] == [
        ("first", None),
        ("second", 1),
        ("third", 2),
    ]

    first.wait_pods(4)
    members = f"{job_path(first)}/members"
    eventually(lambda: {m["state"] for m in api.get(members)["items"]} == {"Running"})
    by_node = api.get(f"{members}?sort=node")["items"]
    assert {m["pod"]: m["node"] for m in by_node} == first.placement()
    assert [m["node"] for m in by_node] == ["node-0", "node-0", "node-1", "node-1"]
    assert api.get(f"{members}?node=node-1&limit=1")["total"] == 2

    third.delete()
    first.finish()
    second.wait_pods(2)
    api.job(second, state="Running")
    second.end_pods(exit_code=1)
    failed = api.job(second, state="Failed")
    assert steps(failed) == ["Created", "Waiting", "Admitted", "Running", "Failed"]
    assert "exited with code 1" in failed["message"]
    assert (failed["gpus"], failed["actions"]) == (4, ["delete"])

    second.wait("Failed")
    muster.restart()
    assert steps(api.job(first, state="Succeeded"))[-1] == "Succeeded"
    assert api.job(second, state="Failed")["finishedAt"] == failed["finishedAt"]


def test_a_large_job_is_explained_too(cluster, muster, api):
    cluster.add_node("a")
    muster.start()
    large = api.job(cluster.submit(tfjob("large", 2000)), reason="NeverFits")
    assert (large["members"]["required"], large["place"]) == (2000, 1)
    assert "110" in large["message"]


def test_jobs_are_filtered_sorted_and_paged(cluster, muster, api):
    cluster.add_node("only", gpus=1)
    other = cluster.add_namespace(f"{cluster.namespace}-other")
    muster.start()
    runs = cluster.submit(tfjob("runs", gpus=1, queue="root.a.x"))
    api.job(runs, state="Running")
    for i in range(1, 12):
        manifest = tfjob(f"waits-{i}", i, gpus=1, queue="root.ab" if i % 2 else "root.a.y")
        manifest["metadata"]["labels"]["applicationId"] = f"Sweep-{i % 3}"
        manifest["metadata"]["namespace"] = other if i > 9 else cluster.namespace
        cluster.submit(manifest)
    eventually(lambda: api.get("jobs?reason=NeverFits")["total"] == 10)
    eventually(lambda: api.names("jobs?reason=NotReady") == [])

    pages = [api.names(f"jobs?sort=name&limit=5&offset={offset}") for offset in (0, 5, 10, 15)]
    assert [name for page in pages for name in page] == ["runs"] + [
        f"waits-{i}" for i in range(1, 12)
    ]
    assert api.names("jobs?sort=-gpus&limit=2&offset=1") == ["waits-10", "waits-9"]
    assert api.names(f"jobs?namespace={other}") == ["waits-10", "waits-11"]
    assert api.get("jobs?queue=root.A")["total"] == 6
    assert api.names("jobs?search=sweep-1+root.ab") == ["waits-1", "waits-7"]
    assert api.names("jobs?node=only") == ["runs"]
    assert api.names("jobs?kind=pytorchjobs") == []
    listed = api.get("jobs?state=running,Failed&kind=TFJob")
    assert (listed["total"], listed["counts"]["Waiting"]) == (1, 11)

    queues = api.get("queues")["items"]
    assert [q["path"] for q in queues] == ["root", "root.a", "root.a.x", "root.a.y", "root.ab"]
    parent = api.get("queues/root.a")
    assert (parent["runningJobs"], parent["waitingJobs"], parent["waiting"][GPU]) == (1, 5, 30)
    assert api.names("queues?under=root.a&search=.Y") == ["y"]

    runs.delete()
    eventually(lambda: "runs" not in api.names("jobs"))


def test_gpus_are_shown_as_devices_and_slices(cluster, muster, api):
    cluster.add_node("whole", gpus=4, cpu=8)
    cluster.add_node("sliced", gpus=2, slices=4)
    cluster.add_node("closed", gpus=1, taints=[{"key": "k", "value": "v", "effect": "NoSchedule"}])
    cluster.add_node("plain")
    cluster.patch("Node", "closed", {"spec": {"unschedulable": True}})
    stranger = pod("stranger", node="sliced", gpus=1)
    stranger["metadata"]["namespace"] = cluster.add_namespace(f"{cluster.namespace}-foreign")
    unmanaged = {"metadata": {"labels": {"muster/managed": "false"}}}
    cluster.patch("Namespace", stranger["metadata"]["namespace"], unmanaged)
    cluster.run_pod(stranger)
    muster.start(queue_file(a={}, b={}))

    def on(node):
        return {"nodeSelector": {"kubernetes.io/hostname": node}}

    for manifest in (
        tfjob("slices", 3, gpus=1, queue="root.a", spec=on("sliced")),
        tfjob("greedy", gpus=1, cpu=8, queue="root.b", spec=on("whole")),
    ):
        api.job(cluster.submit(manifest), state="Running")

    node = api.get("nodes/sliced")
    (pool,) = node["pools"]
    assert (node["gpus"], node["usedGpus"]) == (2, 1)
    assert (pool["devices"], pool["slicesPerDevice"], pool["sharing"]) == (2, 4, "time-slicing")
    assert pool["shares"] == [{"queue": "root.a", "units": 3}, {"units": 1}]
    owners = sorted(o.get("job", {}).get("name", "") for o in node["occupants"])
    assert owners == ["", "slices", "slices", "slices"]
    assert "k=v:NoSchedule" in api.get("nodes/closed")["taints"]
    assert api.names("nodes?gpus=free&sort=-freeGpus") == ["whole", "sliced"]
    assert api.names("nodes?gpus=none") == ["plain"]
    assert api.names("nodes?queue=root.b") == ["whole"]
    assert api.names("nodes?search=t4") == api.names("nodes?product=Tesla-T4") == ["sliced"]
    assert api.names("nodes?state=Cordoned") == ["closed"]

    overview = api.get("overview")
    assert overview["gpus"] == {
        "total": 7,
        "used": 2,
        "free": 4,
        "stranded": 3,
        "reservedIdle": 0,
        "unavailable": 1,
        "uncharged": 0.25,
    }
    assert overview["nodes"] == {"total": 4, "ready": 3, "withGpus": 3}
    assert api.get("history")["points"][-1]["queues"] == {"root.b": 1, "root.a": 0.75}
    assert api.get("history?range=24h")["stepSeconds"] == 60


def test_what_if_tells_the_outcome_and_changes_nothing(cluster, muster, api):
    cluster.add_node("a", gpus=4)
    muster.start(queue_file(owner=OWNER, guest={}))
    guest = cluster.submit(tfjob("guest", 3, gpus=1, queue="root.guest"))
    api.job(guest, state="Running")
    before = api.get("queues")

    def ask(body):
        return api.call("POST", f"what-if?namespace={cluster.namespace}", body)

    fits = ask(tfjob("x", gpus=1, cpu=0.1, queue="root.guest"))
    assert (fits["outlook"], fits["namespace"]) == ("Starts", cluster.namespace)
    assert fits["placements"] == [{"role": "worker", "index": 0, "node": "a"}]

    documents = [{"apiVersion": "v1", "kind": "Service"}, tfjob("x", 2, gpus=1, queue="root.owner")]
    saved_on_windows = "\ufeff" + yaml.safe_dump_all(documents).replace("\n", "\r\n")
    evicts = ask(saved_on_windows)
    assert (evicts["outlook"], [v["name"] for v in evicts["victims"]]) == ("Preempts", ["guest"])

    waits = ask(json.dumps(tfjob("x", 2, gpus=1, queue="root.guest"), indent="\t"))
    assert (waits["outlook"], waits["reason"], waits["gpus"]) == ("Waits", "Shortage", 2)
    assert ask(tfjob("x", queue="root.nowhere"))["reason"] == "NoQueue"
    assert api.get("queues") == before

    for body, cause in [
        ("", "no manifest"),
        ("a: [", "line "),
        ({"apiVersion": "v1", "kind": "Secret"}, '"Secret"'),
        (tfjob("x", -1), "replicas"),
        (yaml.safe_dump_all([tfjob("x"), tfjob("y")]), "2 jobs"),
    ]:
        status, message = api.refusal("POST", "what-if", body)
        assert (status, cause in message) == (422, True), message


def test_a_job_is_suspended_resumed_and_deleted(cluster, muster, api):
    cluster.add_node("a", gpus=2)
    muster.start()
    job = cluster.submit(tfjob("job", 2, gpus=1))
    path = job_path(job)
    job.wait_pods(2)
    assert api.refusal("POST", f"{path}/resume")[0] == 409

    api.call("POST", f"{path}/suspend")
    job.wait_pods(0, phase=None)
    assert api.job(job, state="Suspended")["actions"] == ["resume", "delete"]
    api.call("POST", f"{path}/resume?uid={job.uid}")
    job.wait_pods(2)

    # Under Kueue's handshake `suspend` is true already while the job waits.
    manifest = tfjob("held", gpus=1, run_policy={"suspend": True})
    manifest["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "local"
    held = cluster.submit(manifest)
    api.job(held, reason="Shortage")
    api.call("POST", f"{job_path(held)}/suspend")
    api.job(held, state="Suspended")

    assert api.refusal("DELETE", f"{path}?uid=another")[0] == 409
    api.call("DELETE", path)
    assert job.get() is None
    job.wait_pods(0, phase=None)
    eventually(lambda: api.send("GET", path).status == 404)
    assert f"admin deleted TFJob {cluster.namespace}/job" in muster.log()


def test_a_log_is_read_and_followed(cluster, muster, api):
    cluster.add_node("a")
    muster.start()
    manifest = pod("two", node="a", command=["echo", "<script>"])
    manifest["spec"]["containers"].insert(0, {"name": "proxy", "image": "example.test/proxy:1"})
    manifest["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"] = "main"
    cluster.run_pod(manifest)
    path = f"pods/{cluster.namespace}/two"

    assert api.get(path)["containers"] == ["proxy", "main"]
    whole = api.send("GET", f"{path}/log")
    assert whole.text == cluster.kubectl("logs", "two", "-c", "main")
    assert "<script>" in whole.text
    assert whole.headers["X-Content-Type-Options"] == "nosniff"
    assert "example.test/proxy" in api.send("GET", f"{path}/log?container=proxy").text
    assert api.send("GET", f"{path}/log?tailLines=1").text == whole.text.splitlines(True)[-1]
    assert api.refusal("GET", f"{path}/log?container=a%26previous%3Dtrue")[0] == 400
    assert api.refusal("GET", f"pods/{cluster.namespace}/absent/log")[0] == 404

    with closing(api.open("GET", f"{path}/log?follow=true")) as leaves:
        assert leaves.getresponse().readline()
    with closing(api.open("GET", f"{path}/log?follow=true&tailLines=0")) as stays:
        reply = stays.getresponse()
        assert reply.status == 200
        cluster.script_pod("two", exit_code=3)
        assert b"<script>" not in reply.read()


def test_long_logs_arrive_whole_and_followers_are_limited(cluster, muster, api):
    cluster.add_node("a")
    muster.start()
    cluster.run_pod(pod("wordy", node="a", command=["-".join(map(str, range(100000)))]))
    cluster.run_pod(pod("terse", node="a"))
    path = f"pods/{cluster.namespace}/wordy/log"
    whole = api.send("GET", path).text
    assert whole == cluster.kubectl("logs", "wordy")
    assert len(whole) > 500000

    with ExitStack() as stack:
        paths = [path, *[path.replace("wordy", "terse")] * 63]
        for first in range(0, 64, 16):
            batch = [api.open("GET", f"{each}?follow=true") for each in paths[first : first + 16]]
            for stalled in batch:
                stack.callback(stalled.close)
                assert stack.enter_context(stalled.getresponse()).status == 200
        assert api.refusal("GET", path)[0] == 429
        cluster.submit(tfjob("meanwhile")).wait("Running")
        muster.stop()


def test_a_quota_change_is_previewed_and_applied(cluster, muster, api):
    cluster.add_node("a", gpus=8)
    store_queues(cluster, queue_file(a=capped(1), b=capped(3), c=capped(0)))
    muster.start()
    jobs = {}
    for name in ("a1", "b1", "b2", "b3"):
        jobs[name] = cluster.submit(tfjob(name, gpus=1, queue=f"root.{name[0]}"))
        api.job(jobs[name], state="Running")
    for name, size in (("a2", 1), ("a3", 1), ("b4", 3)):
        jobs[name] = cluster.submit(tfjob(name, size, gpus=1, queue=f"root.{name[0]}"))
        api.job(jobs[name], reason="QueueFull")
    read = api.get("queue-file")
    text = yaml.safe_dump(queue_file(a=capped(2), b=capped(2), d={}))

    preview = api.call("POST", "queue-file/preview", {"text": text})
    effects = ("admitted", "overQuota", "blocked")
    assert [[j["name"] for j in preview[e]["items"]] for e in effects] == [["a2"], ["b3"], ["b4"]]
    assert {q["path"]: q["change"] for q in preview["queues"]} == {
        "root.a": "changed",
        "root.b": "changed",
        "root.c": "removed",
        "root.d": "added",
    }
    assert api.job(jobs["a2"])["state"] == "Waiting"

    stored = api.call("PUT", "queue-file", {"text": text, "version": read["version"]})
    jobs["a2"].wait("Running")
    api.job(jobs["b4"], reason="ExceedsQueue")
    assert api.get("queues/root.b")["overMax"]
    assert api.get("queue-file")["version"] == stored["version"]

    broken = text.replace("max:", "maxx:")
    for edit, status in [
        ({"text": read["text"], "version": read["version"]}, 409),
        ({"text": read["text"], "version": ""}, 409),
        ({"text": read["text"], "version": "0"}, 400),
        ({"text": read["text"]}, 400),
        ({"text": broken, "version": stored["version"]}, 422),
    ]:
        assert api.refusal("PUT", "queue-file", edit)[0] == status
    data = cluster.get("ConfigMap", "muster-config", HOME)["data"]
    assert data == {"queues.yaml": text, "other": "kept"}

    verdict = api.call("POST", "queue-file/validate", {"text": broken})
    assert not verdict["valid"]
    assert "maxx" in broken.splitlines()[verdict["error"]["line"] - 1]


def test_the_first_queue_file_is_made_from_the_default(cluster, muster, api):
    muster.start()
    default = api.get("queue-file")
    assert (default["default"], default["version"]) == (True, "")
    rules = api.get("/ws/v1/partition/default/placementrules")
    try:
        api.call("PUT", "queue-file", {"text": default["text"], "version": ""})
        eventually(lambda: not api.get("queue-file")["default"])
        assert api.get("/ws/v1/partition/default/placementrules") == rules
    finally:
        muster.stop()
        cluster.delete("ConfigMap", "muster-config", HOME)


def test_bad_requests_get_an_error_that_names_the_cause(muster, api):
    muster.start(queue_file(a={}))
    hostile = '<b>"\x1b[2J\n'
    bomb = "a: &a [1,1,1,1,1,1,1,1]\n" + "".join(
        f"{new}: &{new} [{','.join([f'*{old}'] * 8)}]\n"
        for old, new in zip("abcdefgh", "bcdefghi", strict=True)
    )
    for method, path, body, status, cause in [
        ("GET", "nothing", None, 404, "no route"),
        ("POST", "jobs", None, 405, "takes GET"),
        ("GET", "jobs?limit=1001", None, 400, "limit"),
        ("GET", "jobs?offset=-1", None, 400, "offset"),
        ("GET", "jobs?state=Running,Sleeping", None, 400, '"Sleeping" is not Waiting'),
        ("GET", "jobs?sort=-", None, 400, "sort"),
        ("GET", "jobs?search=" + "a+" * 9, None, 400, "words"),
        ("GET", "nodes?gpus=some", None, 400, "gpus"),
        ("GET", "history?range=2d", None, 400, "range"),
        ("GET", f"nodes/{quote(hostile)}", None, 404, hostile),
        ("GET", "queues/%ff%c0%80", None, 404, "\ufffd" * 3),
        ("GET", "pods/a/b%3Fwatch=1/log", None, 400, "not the name"),
        ("GET", "pods/../b/log", None, 400, "not the name"),
        ("GET", "pods/a/b/log?follow=maybe", None, 400, "follow"),
        ("POST", "queue-file/validate", "partitions: []", 400, "JSON"),
        ("POST", "queue-file/preview", {"text": 5}, 400, "text"),
        ("POST", "queue-file/preview", {"text": bomb}, 422, "alias"),
        ("POST", "what-if", "[" * 1000, 422, "line 1: nested deeper than 100 levels"),
        ("POST", "what-if", "[" * 100000, 422, "more than 50000 maps and lists"),
        ("PUT", "queue-file", {"text": "", "version": ""}, 405, str(muster.queues_path)),
    ]:
        got, message = api.refusal(method, path, body)
        assert (got, cause in message) == (status, True), (path, message)
    too_large = {"Content-Length": str(5 << 20)}
    assert api.refusal("POST", "what-if", None, too_large)[0] == 413
    assert api.get(f"jobs?offset={2**63 - 1}")["items"] == []


def test_the_openapi_document_is_served_and_has_no_route_that_is_missing(muster, api):
    muster.start()
    document = api.get("openapi.json")
    assert document == openapi()
    for schema in document["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)
    for template, operations in document["paths"].items():
        if "/fleet/" in template:
            continue
        allowed = api.send("OPTIONS", template.replace("{", "").replace("}", "")).headers["Allow"]
        assert set(allowed.lower().split(", ")) == operations.keys() - {"parameters"}


def test_the_ui_is_served_with_a_strict_policy(muster, api):
    muster.start()
    page = api.send("GET", "/")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert api.send("GET", "/", headers={"If-None-Match": page.headers["ETag"]}).status == 304
    assert api.send("GET", "/../openapi.yaml").status == 404
