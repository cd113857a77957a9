"""Jobs that are wrong, or that the API server will not make pods for."""

import pytest

from harness import eventually, job, pod, role, stays, tfjob
from harness.kinds import uids
from harness.workloads import refuse_pods


@pytest.fixture
def started(cluster, muster):
    cluster.add_nodes(1)
    muster.start()


def test_a_wrong_job_fails_with_its_cause_and_no_pods(cluster, watcher, started):
    unnamed = tfjob("container")
    unnamed["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["name"] = "x"
    mount = {"volumeMounts": [{"name": "absent", "mountPath": "/data"}]}
    wrong = [
        (job("JAXJob", "role", {"Chief": role()}), "spec.jaxReplicaSpecs.Chief: unknown role"),
        (unnamed, "needs a container named tensorflow"),
        (tfjob("negative", -1), "Worker.replicas: must be from 0 to 10000, not -1"),
        (tfjob("absurd", 2_000_000_000), "not 2000000000"),
        (tfjob("a" * 55), "metadata.name: too long by 1"),
        (tfjob("mount", container=mount), 'volumeMounts[0].name: Not found: "absent"'),
        (tfjob("quantity", cpu="many"), "quantities must match"),
    ]
    for submitted, cause in [(cluster.submit(manifest), cause) for manifest, cause in wrong]:
        failed = submitted.wait("Failed")
        assert cause in failed["message"]
        assert failed["reason"] == f"{submitted.kind}FailedValidation"
        assert watcher.pods_ever(submitted) + submitted.services() == []
    cluster.submit(tfjob("a" * 54)).wait("Running")


def test_a_wrong_job_runs_once_it_is_corrected(cluster, started):
    wrong = cluster.submit(tfjob("a", -1))
    wrong.wait("Failed")
    wrong.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": 1}}}})
    eventually(lambda: wrong.state() == "Running")
    assert "completionTime" not in wrong.status()


def test_a_wrong_edit_does_not_stop_a_running_job(cluster, started):
    running = cluster.submit(tfjob("a", 2))
    before = uids(running.wait_pods(2))
    running.wait("Running")
    running.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": -1}}}})
    eventually(lambda: [e for e in running.events() if "The edit is ignored" in e["message"]])
    assert uids(running.pods(phase="Running")) == before
    running.finish()


def test_a_job_waits_for_what_its_pods_need(cluster, started):
    claim = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]}
    no_claim = cluster.submit(tfjob("claim", spec=claim))
    no_account = cluster.submit(tfjob("account", spec={"serviceAccountName": "trainer"}))
    no_class = cluster.submit(
        tfjob("class", run_policy={"schedulingPolicy": {"priorityClass": "urgent"}})
    )
    no_claim.wait("Queued", saying="the PersistentVolumeClaim absent does not exist")
    no_account.wait("Queued", saying='serviceaccount "trainer" not found')
    no_class.wait("Queued", saying="no PriorityClass named urgent")
    cluster.create({"kind": "ServiceAccount", "metadata": {"name": "trainer"}})
    cluster.create({"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 1})
    no_account.wait("Running")
    no_class.wait("Running")


def test_a_job_whose_dry_run_a_full_quota_refuses_keeps_its_place(cluster, started):
    cluster.add_quota("one", {"pods": "1"})
    first = cluster.submit(tfjob("first"))
    first.wait("Running")
    older = cluster.submit(tfjob("older", cpu=1))
    older.wait("Queued", saying="one")
    newer = cluster.submit(tfjob("newer"))
    newer.wait("Queued")
    for each in (first, older, newer):
        each.finish()


def test_a_policy_against_bare_pods_does_not_refuse_the_dry_run(cluster, started):
    refuse_pods(cluster, "has(object.metadata.ownerReferences)", pod("bare"))
    cluster.submit(tfjob("a")).wait("Running")


def test_a_refused_pod_sends_the_gang_back_with_the_servers_message(cluster, muster, proxy):
    cluster.add_nodes(1)
    muster.start(via=proxy)
    refusal = proxy.fail("POST .*/pods$", 403, "denied by policy", body="a-worker-1")
    refused = cluster.submit(tfjob("a", 2))
    refused.wait("Queued", saying="denied by policy")
    refusal.lift()
    refused.wait("Running")


def test_lost_replies_and_server_errors_make_nothing_twice(cluster, muster, proxy, watcher):
    cluster.add_nodes(1)
    muster.start(via=proxy)
    for target in ("POST .*/pods$", "POST .*/services$", "PATCH .*/tfjobs/a/status"):
        proxy.lose_reply(target, times=1)
        proxy.fail(target, times=2)
    running = cluster.submit(tfjob("a", 3))
    running.wait_pods(3)
    eventually(lambda: len(running.services()) == 3)
    running.finish()
    assert len(watcher.pods_ever(running)) == 3


def test_a_pod_whose_reply_was_lost_is_found_without_the_watch(cluster, muster, proxy, watcher):
    cluster.add_nodes(1)
    muster.start(via=proxy)
    watch = proxy.hold("GET /api/v1/pods")
    proxy.cut_watches()
    watch.wait_hits()
    proxy.lose_reply("POST .*/pods$", times=1)
    running = cluster.submit(tfjob("a"))
    eventually(running.placement)
    watch.lift()
    running.wait("Running")
    assert len(watcher.pods_ever(running)) == 1


def test_a_job_says_so_if_a_strangers_pod_has_a_members_name(cluster, started):
    cluster.run_pod(pod("a-worker-0"))
    blocked = cluster.submit(tfjob("a"))
    blocked.wait("Queued", saying="one of that name is not this job's")


def test_an_object_that_is_not_the_jobs_own_is_never_overwritten(cluster, started):
    cluster.create({"kind": "ConfigMap", "metadata": {"name": "a-config"}, "data": {"my": "data"}})
    mpi = cluster.submit(job("MPIJob", "a", {"Launcher": role(), "Worker": role()}))
    eventually(lambda: [e for e in mpi.events() if "does not belong to this job" in e["message"]])
    stays(lambda: cluster.get("ConfigMap", "a-config")["data"] == {"my": "data"})
    assert mpi.pods() == []
    cluster.delete("ConfigMap", "a-config")
    mpi.wait("Running")
