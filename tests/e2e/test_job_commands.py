"""`muster submit`, `cancel`, `hold`, `release`, `top` and `jobs --watch`, as people run them."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from harness import GPU, eventually, pod, queue_file, run_muster, stays, tfjob
from harness.submitted import Job
from harness.tenants import replicated
from harness.workloads import (
    add_crd,
    add_jobset_crd,
    add_one_of_each_kind,
    batch_job,
    jobs_shown,
    live_pods,
    queued_reason,
    queues,
)
from sandbox.cluster import find_muster

NOT_FOUND, REFUSED = 4, 5
IMAGE = "--image=example.test/train"


class Person:
    """Runs commands with a kubeconfig of their own, as an account with this role."""

    def __init__(self, cluster, directory, name, role="edit", server=None):
        self.name = f"system:serviceaccount:{cluster.namespace}:{name}"
        cluster.kubectl("create", "serviceaccount", name)
        cluster.kubectl("create", "rolebinding", name, f"--clusterrole={role}", "--user", self.name)
        config = json.loads(cluster.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": cluster.kubectl("create", "token", name).strip()}
        if server:
            config["clusters"][0]["cluster"]["server"] = server
        self.kubeconfig = directory / f"{name}.kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))
        self._directory = directory
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("MUSTER_")}
        self._environment["KUBECONFIG"] = str(self.kubeconfig)
        eventually(lambda: run_muster("jobs", env=self._environment).returncode == 0)

    def __call__(self, *arguments, status=0):
        result = run_muster(*arguments, env=self._environment)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    @contextmanager
    def running(self, *arguments):
        """Gives the process, and the files that its output and its errors go to."""
        out, err = self._directory / "out", self._directory / "err"
        command = [find_muster(), *arguments]
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(command, env=self._environment, stdout=stdout, stderr=stderr)
        try:
            yield process, out, err
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def person(cluster, tmp_path):
    return lambda name, **options: Person(cluster, tmp_path, name, **options)


def submitted(cluster, name):
    return Job(cluster, eventually(lambda: cluster.get("PyTorchJob", name)))


def for_kueue(manifest):
    """As Kueue's users submit it: suspended, and with its label."""
    manifest["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team"}
    manifest["spec"].get("runPolicy", manifest["spec"])["suspend"] = True
    return manifest


def states_of(muster):
    return {name: shown["state"] for name, shown in jobs_shown(muster).items()}


def wait_text(file, text):
    eventually(lambda: text in file.read_text(), f"{text!r} in {file}")


def wait_exit(process):
    eventually(lambda: process.poll() is not None)
    return process.returncode


def test_the_manifest_has_what_the_flags_say(tmp_path):
    words = ["sh", "-c", "echo $(date) $$ $HOME", "--gpus", "no", "010", "a: b\n\x1b\u202e", ""]
    flags = (
        "-n ml --nodes 3 --gpus 8 --cpus 12 --mem 64Gi --queue root.a --time 1-02:00:00 "
        "--priority high --after first,job/second --begin 2027-03-01T22:00:00Z --retries 2 "
        "-e A=b=c -e PASSED -v data:/data:ro -v data:/out --workdir /out --node-label rack=7 "
        "--annotation muster/notice=2m --dry-run"
    )
    environment = {"HOME": str(tmp_path), "PASSED": "true"}
    result = run_muster("submit", "a", IMAGE, *flags.split(), "--", *words, env=environment)
    assert (result.returncode, result.stderr, result.stdout.isascii()) == (0, "", True)
    manifest = yaml.safe_load(result.stdout)
    assert manifest["metadata"] == {
        "name": "a",
        "namespace": "ml",
        "labels": {"muster/queue": "root.a", "kueue.x-k8s.io/max-exec-time-seconds": "93600"},
        "annotations": {
            "muster/after": "pytorchjob/first,job/second",
            "muster/start-after": "2027-03-01T22:00:00Z",
            "muster/restart": "gang",
            "muster/notice": "2m",
        },
    }
    assert manifest["spec"]["runPolicy"] == {"backoffLimit": 2}
    master, workers = manifest["spec"]["pytorchReplicaSpecs"].values()
    assert (master["replicas"], workers) == (1, master | {"replicas": 2})
    container = {
        "name": "pytorch",
        "image": "example.test/train",
        "workingDir": "/out",
        "command": ["sh", "-c", "echo $$(date) $$$ $HOME", *words[3:]],
        "env": [{"name": "A", "value": "b=c"}, {"name": "PASSED", "value": "true"}],
        "resources": {"requests": {"cpu": "12"}, "limits": {"memory": "64Gi", GPU: 8}},
        "volumeMounts": [
            {"name": "volume-1", "mountPath": "/data", "readOnly": True},
            {"name": "volume-1", "mountPath": "/out"},
            {"name": "shared-memory", "mountPath": "/dev/shm"},
        ],
    }
    assert master["template"]["spec"] == {
        "containers": [container],
        "volumes": [
            {"name": "volume-1", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "shared-memory", "emptyDir": {"medium": "Memory"}},
        ],
        "priorityClassName": "high",
        "nodeSelector": {"rack": "7"},
    }


def test_following_a_job_through_its_wait_and_an_interruption(cluster, muster, person):
    muster.start(queue_file(team={}))
    user = person("one")
    flags = ["--nodes=2", "--gpus=4", "--queue=root.team", "--follow", "--", "torchrun", "a.py"]
    with user.running("submit", "train", IMAGE, *flags) as (process, out, err):
        wait_text(err, "Waiting: ")
        cluster.add_nodes(2, gpus=4)
        wait_text(out, "command: torchrun a.py")
        train = submitted(cluster, "train")
        train.wait_pods(2)
        assert "exists" in user("submit", "train", IMAGE, status=1).stderr

        node = train.placement()["train-master-0"]
        cluster.kubectl("drain", node, "--delete-emptydir-data")
        cluster.add_node("spare", gpus=4)
        wait_text(err, "started again")
        train.wait_pods(2)
        cluster.script_pod("train-master-0", exit_code=0)
        assert wait_exit(process) == 0
    # Each attempt's log is there once, though it is asked for again when it ends.
    assert out.read_text().count("command: torchrun a.py") == 2
    assert out.read_text().count("exit code 0") == 1
    assert err.read_text().endswith("Succeeded\n")


def test_following_through_an_outage_an_eviction_and_a_stuck_log(cluster, muster, proxy, person):
    owner = {"resources": {"guaranteed": {GPU: 1}}, "properties": {"preemption.delay": "1ms"}}
    muster.start(queue_file(team={}, owner=owner))
    user = person("one", server=proxy.url)
    proxy.fail("POST .*pytorchjobs", 201, headers={"Warning": r'299 - "a \"hint\""'}, times=1)
    assert user("submit", "a", IMAGE).stderr == 'muster: warning: a "hint"\n'

    stuck = proxy.hold("/log.*follow", times=1)
    with user.running("submit", "a", IMAGE, "-G1", "-qroot.team", "-f") as (process, out, err):
        wait_text(err, "Waiting: ")
        proxy.down()
        wait_text(err, "trying again")
        proxy.up()
        cluster.add_nodes(1, gpus=1)
        stuck.wait_hits()
        # The next reply is of another file than the last, as when a kubelet rotates a log.
        proxy.fail("/log", status=200, message="before rotation", times=1)
        cluster.submit(tfjob("rival", gpus=1, queue="root.owner")).finish()
        wait_text(out, "before rotation")
        submitted(cluster, "a").finish()
        assert wait_exit(process) == 0
    assert "started again" in err.read_text()
    assert out.read_text().count("sandbox stand-in") == 1


def test_following_ends_as_the_job_does(cluster, muster, proxy, person):
    cluster.add_nodes(1)
    muster.start()
    user = person("one", server=proxy.url)
    with user.running("submit", "bad", IMAGE, "-N2", "-f") as (process, _, err):
        submitted(cluster, "bad").wait_pods(2)
        cluster.script_pod("bad-worker-0", exit_code=42)
        assert wait_exit(process) == 42
    assert "muster logs bad-worker-0 -j pytorchjob/bad" in err.read_text()

    with user.running("submit", "next", IMAGE, "--after=bad,absent", "-f") as (process, _, err):
        wait_text(err, "Waiting: ")
        assert user("cancel", "next", "bad").stdout == (
            "pytorchjob/next cancelled\npytorchjob/bad deleted\n"
        )
        assert wait_exit(process) == NOT_FOUND
    assert "--after: there is no pytorchjob/absent" in err.read_text()

    quick = user("submit", "quick", IMAGE, "-f", "-e", "SANDBOX_EXIT_CODE=0", "--", "true")
    assert quick.stdout.count("command: true") == 1

    proxy.fail("GET .*/pods", status=403)
    user("submit", "unseen", IMAGE, "-f", "-e", "SANDBOX_EXIT_CODE=43", status=43)


def test_hold_release_and_cancel_for_every_kind(cluster, muster, admission, person):
    add_jobset_crd(cluster)
    add_crd(cluster, "scheduling.x-k8s.io", "v1alpha1", "PodGroup")
    admission.start(queues(team={}))
    user, viewer = person("one"), person("two", role="view")
    names = [*add_one_of_each_kind(cluster), "own", "kueue", "kueue-job", "ring"]
    ring = {"name": "ring", "labels": {"muster/queue": "root.team"}}
    head = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup"}
    cluster.create(head | {"metadata": ring, "spec": {"minMember": 1}})
    cluster.create(pod("link", gpus=1, labels={"scheduling.x-k8s.io/pod-group": "ring"}))
    cluster.submit(tfjob("own", gpus=1, queue="root.team"))
    cluster.submit(for_kueue(tfjob("kueue", gpus=1, run_policy={"suspend": True})))
    cluster.create(for_kueue(batch_job("kueue-job", gpus=1)))

    def admin(*arguments, status=0):
        result = run_muster(*arguments, "--kubeconfig", cluster.kubeconfig)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def states():
        return states_of(muster)

    eventually(lambda: states() == dict.fromkeys(names, "Waiting"))
    assert "forbidden" in viewer("cancel", "own", status=REFUSED).stderr
    assert "forbidden" in viewer("hold", "batch", status=REFUSED).stderr
    assert "Other users have 8" in user("cancel", "--queue=root.team").stderr
    assert user("cancel", "own", "onw", status=NOT_FOUND).stdout == ""
    assert admin("cancel", "--all", "--dry-run").stdout.count("cancelled (dry run)") == 8
    assert admin("release", "--all").stdout == ""

    assert admin("hold", "--all").stdout.count(" held\n") == 8
    held = dict.fromkeys(names, "Suspended") | dict.fromkeys(["pair", "lone", "ring"], "Waiting")
    eventually(lambda: states() == held)
    for name in ("lone", "left", "link"):
        eventually(lambda name=name: "on hold" in queued_reason(cluster, name))
    muster.restart()
    cluster.add_node("a", gpus=16)
    cluster.create(replicated("Deployment", "server", queue="root.team", gpus=1))
    eventually(lambda: states() == held | {"server": "Running"})
    assert "kubectl scale" in user("hold", "server", status=1).stderr

    assert admin("release", "--all").stdout.count(" released\n") == 8
    # No controller makes the JobSet's pods.
    running = dict.fromkeys([*names, "server"], "Running") | {"set": "Launching"}
    eventually(lambda: states() == running)
    assert "it has started" in user("hold", "pair", status=1).stderr
    assert "No job matches" in admin("hold", "--name=own").stderr
    assert "stops its pods" in user("hold", "own", "batch").stdout
    eventually(lambda: states() == running | {"own": "Suspended", "batch": "Suspended"})

    assert admin("cancel", "--queue=root.team").stdout.count(" cancelled\n") == 9
    eventually(lambda: live_pods(cluster) == [] and states() == {})

    cluster.create(batch_job("unqueued", queue=None, gpus=1))
    (its_pod,) = eventually(lambda: [name for name in states() if name.startswith("unqueued-")])
    assert "Job unqueued would make it again" in user("cancel", its_pod, status=1).stderr


def test_kueues_handshake_is_held_without_the_webhook(cluster, muster, api, person):
    muster.start(queue_file(team={}))
    user = person("one")
    seen = Job(cluster, cluster.create(for_kueue(batch_job("seen", gpus=1))))
    eventually(lambda: "muster/held" in seen.get()["metadata"].get("annotations", {}))
    api.call("POST", f"/api/v1/jobs/{cluster.namespace}/Job/seen/suspend")
    eventually(lambda: states_of(muster) == {"seen": "Suspended"})

    muster.stop()
    cluster.create(for_kueue(batch_job("unseen", gpus=1)))
    assert user("jobs", "--state=waiting", "-oname").stdout == "job/unseen\n"
    for command, outcome in (("release", "is not on hold"), ("hold", "held")):
        result = user(command, "unseen")
        assert result.stdout == f"job/unseen {outcome}\n"
        assert "no live detail" in result.stderr
    muster.restart()
    eventually(lambda: states_of(muster) == {"seen": "Suspended", "unseen": "Suspended"})

    assert user("release", "--all", "--user=nobody").stdout.count(" released\n") == 2
    eventually(lambda: states_of(muster) == {"seen": "Waiting", "unseen": "Waiting"})
    # Their flags have never been down, so their controller has made no pods.
    assert [job["metadata"]["generation"] for job in cluster.list("Job")] == [1, 1]
    cluster.add_nodes(1, gpus=2)
    eventually(lambda: len(live_pods(cluster)) == 2)


def test_cancel_takes_a_groups_ended_pods_and_those_of_another_scheduler_name(
    cluster, muster, person
):
    cluster.add_nodes(1)
    muster.start(flags=["--scheduler-aliases=other"])
    user = person("one")
    for name, scheduler, gpus in (("ended", "muster", 0), ("renamed", "other", 99)):
        labels = {"kueue.x-k8s.io/pod-group-name": name}
        member = pod(f"{name}-0", scheduler=scheduler, gpus=gpus, labels=labels)
        member["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = "1"
        cluster.create(member)
    cluster.wait_pod("ended-0", "Running")
    cluster.script_pod("ended-0", exit_code=0)
    eventually(lambda: states_of(muster) == {"ended": "Succeeded", "renamed": "Waiting"})
    user("cancel", "ended", "renamed")
    eventually(lambda: cluster.list("Pod") == [])


def test_a_job_that_starts_after_the_listing_is_skipped(cluster, muster, proxy, person):
    muster.start()
    user = person("one", server=proxy.url)
    for command in ("hold", "cancel"):
        job = cluster.submit(tfjob(command, gpus=1))
        eventually(lambda command=command: states_of(muster).get(command) == "Waiting")
        reading = proxy.hold(f"GET .*/tfjobs/{command}")
        with user.running(command, "--state=waiting", "--user=nobody") as (process, out, err):
            reading.wait_hits()
            cluster.add_node(command, gpus=1)
            job.wait("Running")
            if command == "cancel":
                muster.stop()
            reading.lift()
            assert wait_exit(process) == 0
        assert out.read_text() == f"tfjob/{command} skipped, since it has started meanwhile\n"
        assert ("no live detail" in err.read_text()) == (command == "cancel")
        assert job.get()["metadata"]["generation"] == 1


def test_yunikorns_time_out_stands_still_while_a_group_is_on_hold(cluster, muster, person):
    muster.start()
    user = person("one")
    member = pod("member", scheduler="muster", labels={"applicationId": "app"})
    member["metadata"]["annotations"] |= {
        "yunikorn.apache.org/task-group-name": "all",
        "yunikorn.apache.org/task-groups": json.dumps(
            [{"name": "all", "minMember": 1, "minResource": {"cpu": "1"}}]
        ),
        "yunikorn.apache.org/schedulingPolicyParameters": (
            "placeholderTimeoutInSeconds=1 gangSchedulingStyle=Hard"
        ),
    }
    cluster.create(member)
    user("hold", "taskgroups/app")
    eventually(lambda: "on hold" in queued_reason(cluster, "member"))
    cluster.add_nodes(1)
    # Any change to the group has muster look at its clock.
    cluster.patch("Pod", "member", {"metadata": {"annotations": {"touched": "yes"}}})
    stays(lambda: cluster.get("Pod", "member")["status"]["phase"] == "Pending", seconds=2)
    user("release", "app")
    cluster.wait_pod("member", "Running")


def test_top_passes_only_ones_own_jobs_and_outlasts_a_restart(cluster, muster, admission, person):
    admission.start(queue_file(team={}))
    one, two = person("one"), person("two")

    def line():
        places = {name: shown.get("place", 0) for name, shown in jobs_shown(muster).items()}
        return sorted(places, key=places.get) if all(places.values()) else []

    def add(user, name, manifest=None):
        if manifest:
            text = json.dumps({"apiVersion": "batch/v1" if name == "a2" else "v1"} | manifest)
            cluster.kubectl("--kubeconfig", user.kubeconfig, "create", "-f-", stdin=text)
        else:
            user("submit", name, IMAGE, "--gpus=1", "--queue=root.team")
        eventually(lambda: line()[-1:] == [name])

    add(one, "a1")
    add(one, "a2", batch_job("a2", gpus=1))
    add(one, "a3", pod("a3", gpus=1, labels={"muster/queue": "root.team"}))
    add(two, "b1")
    add(one, "a4")
    add(one, "a5")
    assert one("jobs", "--user", two.name, "-oname").stdout == "pytorchjob/b1\n"
    assert "not to you" in one("top", "b1", status=REFUSED).stderr

    with one.running("jobs", "--me", "--watch", "-oname") as (_, out, _):
        wait_text(out, "pytorchjob/a5")
        assert "1 of 5" in one("top", "a5").stdout
        eventually(lambda: line() == ["b1", "a5", "a1", "a2", "a3", "a4"])
        wait_text(out, "\npytorchjob/a5\npytorchjob/a1\njob/a2\npod/a3\npytorchjob/a4\n")
    one("top", "a3", "a2")
    order = ["b1", "a3", "a2", "a5", "a1", "a4"]
    eventually(lambda: line() == order)

    # Written by hand, the annotation gains nothing.
    early = {"metadata": {"annotations": {"muster/place-at": "2001-01-01T00:00:00Z"}}}
    cluster.patch("PyTorchJob", "a4", early)
    eventually(lambda: line().index("a4") < line().index("a3") if line() else False)
    assert line()[0] == "b1"
    one("top", "a3", "a2", "a5", "a1")
    eventually(lambda: line() == order)

    muster.stop()
    assert one("jobs", "--user", two.name, "-oname").stdout == "pytorchjob/b1\n"
    assert "pod/a3" in one("jobs", "--me", "-oname").stdout
    muster.restart()
    eventually(lambda: line() == order)
    cluster.add_node("a", gpus=2)
    eventually(
        lambda: (
            {n for n, j in jobs_shown(muster).items() if j["state"] == "Running"} == {"b1", "a3"}
        )
    )
