"""Runs muster beside the real LeaderWorkerSet controller, with its webhooks and its own account.

Name the controller's program in MUSTER_LWS, and the folder of its source in MUSTER_LWS_SOURCE. The
CRDs, the rights and the samples are read from there. It listens only on loopback.
"""

import base64
import json
import os
import shutil
import socket
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from test_upstream import from_environment

from harness import GPU, eventually, pod, queue_file, stays
from harness.control_plane import control_plane
from harness.serving import (
    LWS,
    NEW_IMAGE,
    TEAM,
    add_waiting_rival,
    leader_worker_set,
    wait_shown,
    wait_updated,
)
from harness.storage import DRIVER, storage_class
from harness.workloads import bound, jobs_shown, live_pods, used, wait_bound, wait_event, why
from sandbox.api import ApiError

OWNER = {"resources": {"guaranteed": {GPU: 4}}, "properties": {"preemption.delay": "1s"}}
RACK = "example.test/rack"
ACCOUNT = "system:serviceaccount:lws-system:controller"


def source(relative):
    return Path(from_environment("MUSTER_LWS_SOURCE")) / relative


def documents(path):
    return [each for each in yaml.safe_load_all(path.read_text()) if each]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("lws"), crds=[source("config/crd/bases")]) as plane:
        yield plane


def add_account(cluster, directory):
    """Returns a kubeconfig that has only the rights which upstream gives its controller."""
    (role,) = documents(source("config/rbac/role.yaml"))
    name = cluster.create(role)["metadata"]["name"]
    binding = {"kind": "ClusterRoleBinding", "metadata": {"name": name}}
    binding["roleRef"] = {"kind": "ClusterRole", "name": name}
    cluster.create(binding | {"subjects": [{"kind": "User", "name": ACCOUNT}]})
    config = json.loads(cluster.kubectl("config", "view", "--flatten", "-ojson"))
    config["users"][0]["user"]["as"] = ACCOUNT
    (directory / "lws.kubeconfig").write_text(json.dumps(config))
    return directory / "lws.kubeconfig"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def add_webhooks(cluster, port, name):
    authority = cluster.sandbox.layout.pki.certificate("ca").read_bytes()
    for manifest in documents(source("config/webhook/manifests.yaml")):
        manifest["metadata"] = {"name": name}
        for hook in manifest["webhooks"]:
            url = f"https://127.0.0.1:{port}{hook['clientConfig']['service']['path']}"
            hook["clientConfig"] = {"url": url, "caBundle": base64.b64encode(authority).decode()}
            if "pods" in hook["rules"][0]["resources"]:
                has_name = {"key": f"{LWS}name", "operator": "Exists"}
                hook["objectSelector"] = {"matchExpressions": [has_name]}
        cluster.create(manifest)


@pytest.fixture(autouse=True)
def controller(request, cluster, admission, tmp_path):
    """Webhooks are called in the order of their names, which the parameter may choose."""
    pki = cluster.sandbox.layout.pki
    shutil.copy(pki.certificate("server"), tmp_path / "tls.crt")
    shutil.copy(pki.key("server"), tmp_path / "tls.key")
    port = free_port()
    config = {"apiVersion": "config.lws.x-k8s.io/v1alpha1", "kind": "Configuration"}
    config["webhook"] = {"host": "127.0.0.1", "port": port, "certDir": str(tmp_path)}
    config |= {"metrics": {"bindAddress": "0"}, "health": {"healthProbeBindAddress": "0"}}
    config |= {
        "internalCertManagement": {"enable": False},
        "leaderElection": {"leaderElect": False},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = [from_environment("MUSTER_LWS"), f"-config={tmp_path / 'config.json'}"]
    command += [f"-kubeconfig={add_account(cluster, tmp_path)}"]
    add_webhooks(cluster, port, getattr(request, "param", "lws"))

    def defaults_a_set():
        try:
            made = admission.dry_run(leader_worker_set("probe"))
        except ApiError:
            return False
        return "rolloutStrategy" in made["spec"] and "Starting workers" in log.read_text()

    log = tmp_path / "lws.log"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            eventually(defaults_a_set)
            yield
        finally:
            process.kill()


def team_of(gpus):
    return queue_file(team={"resources": {"max": {GPU: gpus}}})


def delete_and_wait(cluster, muster, name):
    cluster.delete("LeaderWorkerSet", name)
    eventually(lambda: name not in jobs_shown(muster) and not used(muster, "root.team", "pods"))


def change_image(cluster, name):
    members = cluster.get("LeaderWorkerSet", name)["spec"]["leaderWorkerTemplate"]
    for key in ("leaderTemplate", "workerTemplate"):
        members[key]["spec"]["containers"][0]["image"] = NEW_IMAGE
    cluster.patch("LeaderWorkerSet", name, {"spec": {"leaderWorkerTemplate": members}})


def domains(cluster, key):
    """The racks of the bound pods, by their label `key`. A node's name starts with its rack's."""
    found = defaultdict(set)
    for each in live_pods(cluster):
        if "nodeName" in each["spec"] and key in each["metadata"]["labels"]:
            found[each["metadata"]["labels"][key]].add(each["spec"]["nodeName"].split("-")[0])
    return sorted(map(sorted, found.values()))


def add_racks(cluster, **sizes):
    for rack, nodes in sizes.items():
        for number in range(nodes):
            cluster.add_node(f"{rack}-{number}", gpus=1, labels={RACK: rack})


@pytest.mark.parametrize("policy", ["LeaderCreated", "LeaderReady"])
def test_groups_are_admitted_preempted_and_deleted_whole(cluster, muster, admission, policy):
    cluster.add_nodes(2, gpus=2)
    admission.start(queue_file(team={}, owner=OWNER))
    manifest = leader_worker_set("llm", 2, 3, gpus=1, spec={"startupPolicy": policy})
    admission.api_of("ada").post(cluster.path("LeaderWorkerSet"), manifest)
    assert wait_shown(muster, "llm", "LeaderWorkerSet", "Running", 3, 6)["user"] == "ada"
    running = wait_bound(cluster, 3)
    assert len({name[: len("llm-0")] for name in running}) == 1
    eventually(lambda: GPU in why(cluster, muster, "leaderworkerset/llm"))
    muster.restart()
    stays(lambda: bound(cluster) == running and used(muster, "root.team", GPU) == 3)

    eventually(admission.answers)
    cluster.create(pod("claim", gpus=2, labels={"muster/queue": "root.owner"}))
    eventually(lambda: bound(cluster) == ["claim"])
    cluster.delete("Pod", "claim")
    wait_bound(cluster, 3, "app=llm")
    cluster.add_node("more", gpus=2)
    wait_bound(cluster, 6)
    cluster.patch("LeaderWorkerSet", "llm", {"spec": {"replicas": 1}})
    eventually(lambda: used(muster, "root.team", GPU) == 3, seconds=20)
    delete_and_wait(cluster, muster, "llm")


@pytest.mark.parametrize("queue", ["root.team", None])
def test_room_is_held_for_workers_while_their_leader_starts(cluster, muster, admission, queue):
    cluster.add_node("a", gpus=3)
    admission.start(queue_file(team={}, default={}))
    spec = {"startupPolicy": "LeaderReady"}
    manifest = leader_worker_set("llm", 1, 3, queue=queue, gpus=1, spec=spec)
    marks = manifest["spec"]["leaderWorkerTemplate"]["leaderTemplate"]["metadata"]["annotations"]
    marks["muster/sandbox-waiting"] = "Pulling"
    cluster.create(manifest)
    wait_bound(cluster, 1)
    add_waiting_rival(cluster)
    muster.restart()
    stays(lambda: bound(cluster) == ["llm-0"] and used(muster, "root", GPU) == 3)
    cluster.script_pod("llm-0", waiting=None)
    wait_bound(cluster, 3, "app=llm")


def test_a_group_that_is_made_again_keeps_its_room(cluster, muster, admission):
    cluster.add_node("a", gpus=3)
    admission.start(queue_file(team={}))
    cluster.create(leader_worker_set("llm", 1, 3, gpus=1))
    wait_bound(cluster, 3)
    add_waiting_rival(cluster)
    old = {each["metadata"]["uid"] for each in live_pods(cluster, "app=llm")}
    cluster.delete("Pod", "llm-0-2")
    eventually(lambda: old.isdisjoint(p["metadata"]["uid"] for p in live_pods(cluster)))
    wait_bound(cluster, 3, "app=llm")


@pytest.mark.parametrize("policy", ["LeaderCreated", "LeaderReady"])
def test_a_rolling_update_completes_in_a_full_queue(cluster, muster, admission, policy):
    cluster.add_node("a", gpus=8)
    admission.start(team_of(6))
    strategy = {"rollingUpdateConfiguration": {"maxUnavailable": 1, "maxSurge": 0}}
    spec = {"startupPolicy": policy, "rolloutStrategy": strategy}
    cluster.create(leader_worker_set("llm", 3, 2, gpus=1, spec=spec))
    wait_bound(cluster, 6)
    add_waiting_rival(cluster)
    change_image(cluster, "llm")
    wait_updated(cluster, "llm", 6)
    assert "rival" not in bound(cluster)


@pytest.mark.parametrize("unavailable", [0, 1])
def test_an_update_that_adds_a_group_first_says_so(cluster, muster, admission, unavailable):
    cluster.add_node("a", gpus=8)
    admission.start(team_of(4))
    strategy = {"rollingUpdateConfiguration": {"maxUnavailable": unavailable, "maxSurge": 1}}
    cluster.create(leader_worker_set("llm", 2, 2, gpus=1, spec={"rolloutStrategy": strategy}))
    wait_bound(cluster, 4)
    change_image(cluster, "llm")
    wait_event(cluster, "UpdateStalled", "maxSurge", "llm")
    assert "Set maxSurge to 0" in why(cluster, muster, "leaderworkerset/llm")
    if unavailable:
        strategy["rollingUpdateConfiguration"]["maxSurge"] = 0
        cluster.patch("LeaderWorkerSet", "llm", {"spec": {"rolloutStrategy": strategy}})
    else:
        muster.write_queues(team_of(6))
    wait_updated(cluster, "llm", 4)


@pytest.mark.parametrize("controller", ["lws", "z-after-muster"], indirect=True)
def test_each_group_gets_a_domain_that_can_hold_it(cluster, muster, admission):
    add_racks(cluster, small=2, large=6, exact=3)
    admission.start(queue_file(team={}))
    manifest = leader_worker_set("llm", 3, 3, gpus=1)
    manifest["metadata"]["annotations"] = {f"{LWS}exclusive-topology": RACK}
    cluster.create(manifest)
    wait_shown(muster, "llm", "LeaderWorkerSet", "Running", 6, 9)
    muster.restart()
    stays(lambda: domains(cluster, f"{LWS}group-key") == [["exact"], ["large"]], seconds=3)
    assert used(muster, "root.team", GPU) == 6
    cluster.add_node("small-2", gpus=1, labels={RACK: "small"})
    wait_bound(cluster, 9)
    assert domains(cluster, f"{LWS}group-key") == [["exact"], ["large"], ["small"]]
    change_image(cluster, "llm")
    wait_updated(cluster, "llm", 9)


@pytest.mark.parametrize("policy", ["LeaderCreated", "LeaderReady"])
def test_each_subgroup_gets_a_domain(cluster, muster, admission, policy):
    add_racks(cluster, small=1, large=4, exact=2)
    admission.start(queue_file(team={}))
    manifest = leader_worker_set("llm", 1, 4, gpus=1, spec={"startupPolicy": policy})
    manifest["metadata"]["annotations"] = {f"{LWS}subgroup-exclusive-topology": RACK}
    manifest["spec"]["leaderWorkerTemplate"]["subGroupPolicy"] = {"subGroupSize": 2}
    cluster.create(manifest)
    wait_bound(cluster, 4)
    assert domains(cluster, f"{LWS}subgroup-key") == [["exact"], ["large"]]
    assert jobs_shown(muster)["llm"]["attempt"] == 1


def test_a_leader_that_needs_no_queue_does_not_wait_for_muster(cluster, muster, admission):
    cluster.add_node("a", gpus=1)
    admission.start()
    manifest = leader_worker_set("llm", 1, 3, queue=None, gpus=1)
    leader = manifest["spec"]["leaderWorkerTemplate"]["leaderTemplate"]
    leader["spec"]["containers"][0]["resources"] = {}
    cluster.create(manifest)
    wait_shown(muster, "llm", "LeaderWorkerSet", "Waiting", 0, 2)
    assert wait_bound(cluster, 1) == ["llm-0"]
    assert cluster.get("Pod", "llm-0")["spec"]["schedulerName"] == "default-scheduler"
    cluster.add_node("b", gpus=1)
    wait_bound(cluster, 3)


def test_a_set_that_is_older_than_muster_restarts_its_group(cluster, admission):
    cluster.add_node("a", gpus=3)
    cluster.create(leader_worker_set("llm", 1, 3, gpus=1))
    wait_bound(cluster, 3)
    admission.start(queue_file(team={}, default={}))
    old = {each["metadata"]["uid"] for each in live_pods(cluster)}
    cluster.delete("Pod", "llm-0-2")
    eventually(lambda: old.isdisjoint(p["metadata"]["uid"] for p in live_pods(cluster)))
    wait_bound(cluster, 3)
    assert {each["spec"]["schedulerName"] for each in live_pods(cluster)} == {"muster"}


def samples():
    root = os.environ.get("MUSTER_LWS_SOURCE")
    folders = [Path(root, each) for each in ("config/samples", "docs/examples")] if root else []
    files = sorted(file for folder in folders for file in folder.rglob("*.yaml"))
    return [
        str(file.relative_to(root))
        for file in files
        if "kind: LeaderWorkerSet" in file.read_text().splitlines()
    ]


def add_nodes_for_samples(cluster):
    tpus = {"cloud.google.com/gke-tpu-accelerator": "tpu-v5-lite-podslice"}
    tpus["cloud.google.com/gke-tpu-topology"] = "4x4"
    for number in range(16):
        labels = {"cloud.google.com/gke-nodepool": f"pool-{number // 4}"}
        if number < 12:
            shape = {"devices": {"google.com/tpu": 4}, "labels": labels | tpus}
        else:
            shape = {"gpus": 8, "devices": {"ephemeral-storage": 2**41}, "labels": labels}
        cluster.add_node(f"node-{number}", cpu=128, memory="2Ti", **shape)


@pytest.mark.usefixtures("provisioner")
@pytest.mark.parametrize("file", samples())
def test_a_published_sample_runs_with_a_queue_label(cluster, muster, admission, file):
    add_nodes_for_samples(cluster)
    cluster.create(storage_class("default", DRIVER))
    cluster.create({"kind": "ServiceAccount", "metadata": {"name": "tensorrt-sa"}})
    admission.start(queue_file(team={}))
    (manifest,) = [each for each in documents(source(file)) if each["kind"] == "LeaderWorkerSet"]
    manifest["metadata"].setdefault("labels", {}).update(TEAM)
    made = cluster.create(manifest)
    name, pods = made["metadata"]["name"], made["spec"]["replicas"]
    pods *= made["spec"]["leaderWorkerTemplate"]["size"]
    wait_shown(muster, name, "LeaderWorkerSet", "Running", pods, pods)
    eventually(lambda: [p["status"]["phase"] for p in live_pods(cluster)] == ["Running"] * pods)
    assert used(muster, "root.team", "pods") == pods
    delete_and_wait(cluster, muster, name)
