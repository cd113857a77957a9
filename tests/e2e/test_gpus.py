"""Whole and time-sliced GPUs: placement, quota, annotations, warnings and topology."""

import subprocess
import xml.etree.ElementTree as ET
from collections import Counter

from harness import GPU, data_path, eventually, pod, queue_file, run_muster, stays, tfjob
from sandbox.cluster import find_muster

SHARING = "muster/gpu-sharing"
REQUIRED_TOPOLOGY = "kueue.x-k8s.io/podset-required-topology"
ONE_GPU = {"resources": {"max": {"muster/gpu": 1}}}


def annotated(manifest, annotations):
    manifest["metadata"]["annotations"] |= annotations
    return manifest


def exclusive(manifest):
    return annotated(manifest, {SHARING: "exclusive"})


def in_one_rack(manifest):
    template = manifest["spec"]["tfReplicaSpecs"]["Worker"]["template"]
    annotated(template, {REQUIRED_TOPOLOGY: "example.test/rack"})
    return manifest


def nodes_of(job, members):
    job.wait_pods(members)
    return Counter(job.placement().values())


def warnings(cluster, kind, name, reason):
    fields = f"involvedObject.kind={kind},involvedObject.name={name},reason={reason}"
    return [event["message"] for event in cluster.list("Event", "*", fields=fields)]


def test_a_small_job_leaves_the_whole_node_to_a_large_one(cluster, muster):
    cluster.add_node("a", gpus=2)
    cluster.add_node("b", gpus=2)
    cluster.run_pod(pod("one-gpu", node="a", gpus=1))
    cluster.run_pod(pod("many-cpus", node="b", cpu=12))
    muster.start()
    assert nodes_of(cluster.submit(tfjob("small", gpus=1, cpu=1)), 1) == {"a": 1}
    assert nodes_of(cluster.submit(tfjob("large", gpus=2, cpu=1)), 1) == {"b": 1}


def test_scattered_gpus_are_called_fragmentation(cluster, muster):
    for node, busy in zip(cluster.add_nodes(3, gpus=8), (7, 6, 7), strict=True):
        cluster.run_pod(pod(f"on-{node}", node=node, gpus=busy))
    muster.start()
    assert cluster.submit(tfjob("four", gpus=4)).wait("Queued")["reason"] == "Fragmented"


def test_slices_are_not_passed_off_as_gpus(cluster, muster):
    cluster.add_node("sliced", gpus=2, slices=4)
    muster.start()
    job = cluster.submit(exclusive(tfjob("whole", gpus=2)))
    job.wait("Queued", saying="shared GPUs")
    cluster.add_node("unshared", gpus=2)
    assert nodes_of(job, 1) == {"unshared": 1}


def test_a_limit_without_a_request_counts_against_the_queue(cluster, muster):
    cluster.add_node("a", gpus=8)
    muster.start(queue_file(team={"resources": {"max": {GPU: 2}}}))
    for name in ("first", "second"):
        cluster.submit(tfjob(name, gpus=1, queue="root.team")).wait("Running")
    third = cluster.submit(tfjob("third", gpus=1, queue="root.team"))
    assert third.wait("Queued", saying="with 2 in use")["reason"] == "QueueFull"


def test_one_gpu_of_quota_is_eight_slices_or_one_whole_gpu(cluster, muster):
    cluster.add_node("whole", gpus=8)
    cluster.add_node("sliced", gpus=2, slices=8)
    muster.start(queue_file(team=ONE_GPU))
    eight = cluster.submit(tfjob("eight", 8, gpus=1, queue="root.team"))
    assert nodes_of(eight, 8) == {"sliced": 8}

    whole = cluster.submit(exclusive(tfjob("whole", gpus=1, queue="root.team")))
    whole.wait("Queued", saying="muster/gpu")
    ninth = cluster.submit(tfjob("ninth", gpus=1, queue="root.team"))
    ninth.wait("Queued", saying="muster/gpu")
    ninth.delete()
    eight.finish()
    assert nodes_of(whole, 1) == {"whole": 1}

    extra = cluster.submit(tfjob("extra", gpus=1, queue="root.team"))
    extra.wait("Queued", saying="muster/gpu")
    stays(lambda: not extra.pods(), "the queue at its maximum")


def test_quota_follows_a_node_that_is_sliced_under_a_running_pod(cluster, muster):
    cluster.add_node("a", gpus=2)
    muster.start(queue_file(team=ONE_GPU))
    first = cluster.submit(tfjob("first", gpus=1, queue="root.team"))
    first.wait("Running")
    second = cluster.submit(tfjob("second", 4, gpus=1, queue="root.team"))
    second.wait("Queued")

    labels = {f"{GPU}.replicas": "8", f"{GPU}.sharing-strategy": "time-slicing"}
    room = {"capacity": {GPU: "16"}, "allocatable": {GPU: "16"}}
    cluster.patch("Node", "a", {"metadata": {"labels": labels}})
    cluster.patch("Node", "a", {"status": room}, subresource="status")
    first.finish()
    assert nodes_of(second, 4) == {"a": 4}


def test_a_queue_default_yields_to_the_job(cluster, muster):
    cluster.add_node("whole", gpus=8)
    cluster.add_node("sliced", gpus=1, slices=8)
    muster.start(queue_file(team={"properties": {SHARING: "exclusive"}}))
    plain = cluster.submit(tfjob("plain", gpus=1, queue="root.team"))
    shared = cluster.submit(annotated(tfjob("own", gpus=1, queue="root.team"), {SHARING: "shared"}))
    assert nodes_of(plain, 1) == {"whole": 1}
    assert nodes_of(shared, 1) == {"sliced": 1}


def test_a_gang_gets_whole_gpus_beside_a_sliced_one(cluster, muster):
    cluster.add_node("sliced", gpus=1, slices=4)
    cluster.add_node("whole", gpus=8)
    muster.start()
    assert nodes_of(cluster.submit(tfjob("gang", 4, gpus=1)), 4) == {"whole": 4}


def test_a_gang_that_must_take_slices_is_spread_and_warned(cluster, muster):
    for name in "ab":
        cluster.add_node(name, gpus=1, slices=4)
    muster.start()
    assert nodes_of(cluster.submit(tfjob("gang", 4, gpus=1)), 4) == {"a": 2, "b": 2}
    said = eventually(lambda: warnings(cluster, "TFJob", "gang", "GPUSlices"), "a warning")
    assert "perhaps on the same GPU as its peers" in said[0]


def test_a_cap_on_gpus_covers_their_other_names(cluster, muster):
    shared = f"{GPU}.shared"
    cluster.add_node("node", gpus=4)
    offer = {shared: "8"}
    status = {"capacity": offer, "allocatable": offer}
    cluster.patch("Node", "node", {"status": status}, subresource="status")
    muster.start(queue_file(team={"resources": {"max": {GPU: 2}}}))
    by_other_name = {"queue": "root.team", "container": {"resources": {"limits": {shared: "1"}}}}
    first = cluster.submit(tfjob("first", **by_other_name))
    first.wait("Running")
    cluster.submit(tfjob("whole", gpus=1, queue="root.team")).wait("Running")
    third = cluster.submit(tfjob("third", **by_other_name))
    third.wait("Queued", saying=f"maximum {GPU} of 2, with 2 in use")
    first.finish()
    third.wait("Running")


def test_gpu_memory_and_bad_annotations(cluster, muster):
    cluster.add_node("whole", gpus=1)
    cluster.add_node("sliced", gpus=1, slices=8)
    muster.start()
    large = cluster.submit(annotated(tfjob("large", gpus=1), {"muster/gpu-memory": "4Gi"}))
    bad = cluster.submit(annotated(tfjob("bad", gpus=1), {SHARING: "whole"}))
    bad.wait("Failed", saying="exclusive, shared or any")
    assert nodes_of(large, 1) == {"whole": 1}


def test_several_slices_are_warned_of(cluster, muster):
    cluster.add_node("sliced", gpus=1, slices=8)
    muster.start()
    cluster.submit(tfjob("one", gpus=1)).wait("Running")
    cluster.submit(tfjob("two", gpus=2)).wait("Running")
    for kind, name in (("Pod", "two-worker-0"), ("TFJob", "two")):
        said = eventually(lambda k=kind, n=name: warnings(cluster, k, n, "GPUSlices"), "a warning")
        assert "2 slices of shared GPUs, which may all be one GPU" in said[0]
    assert warnings(cluster, "Pod", "one-worker-0", "GPUSlices") == []


def test_stale_labels_give_plain_counting_and_one_warning(cluster, muster):
    cluster.add_node("stale-labels", gpus=2, labels={f"{GPU}.replicas": "4"})
    muster.start(queue_file(team=ONE_GPU))
    cluster.patch("Node", "stale-labels", {"metadata": {"labels": {"touched": "yes"}}})
    cluster.submit(tfjob("first", gpus=1, queue="root.team")).wait("Running")
    cluster.submit(tfjob("second", gpus=1, queue="root.team")).wait("Queued", saying="muster/gpu")
    said = eventually(lambda: warnings(cluster, "Node", "stale-labels", "GPUsUnclear"), "a warning")
    assert len(said) == 1
    assert "contradicts" in said[0]


def test_a_gang_stays_within_a_rack(cluster, muster):
    for name, gpus in {"x1": 3, "y1": 2, "y2": 2, "z1": 1}.items():
        cluster.add_node(name, gpus=gpus, labels={"example.test/rack": name[0]})
    muster.start()
    first = cluster.submit(in_one_rack(tfjob("first", 4, gpus=1)))
    assert nodes_of(first, 4) == {"y1": 2, "y2": 2}
    cluster.submit(in_one_rack(tfjob("second", 4, gpus=1))).wait("Queued", "example.test/rack")


def test_the_node_agent_keeps_pods_off_a_kubelet_that_would_refuse(cluster, muster, tmp_path):
    machine = data_path("gpu/hwloc/g4dnmetal.xml")
    kubelet = tmp_path / "kubelet.yaml"
    kubelet.write_text("kind: KubeletConfiguration\ntopologyManagerPolicy: single-numa-node\n")
    agent = ["node-agent", "--once", "--kubeconfig", cluster.kubeconfig, "--xml", machine]
    cluster.add_node("strict", gpus=8)

    assert run_muster(*agent, "--node", "strict", "--kubelet-config", kubelet).returncode == 0
    published = cluster.get("Node", "strict")["metadata"]["annotations"]["muster/topology"]
    assert "numa=4,4" in published
    missing = run_muster(*agent, "--node", "absent")
    assert missing.returncode == 1
    assert "cannot annotate node absent" in missing.stderr

    muster.start()
    cluster.submit(tfjob("six", gpus=6)).wait("Queued", saying="topology policy")
    assert nodes_of(cluster.submit(tfjob("four", gpus=4)), 1) == {"strict": 1}


def test_the_node_agent_waits_for_its_node_and_stops_cleanly(cluster):
    machine = data_path("gpu/hwloc/cts1-pascal.xml")
    command = [find_muster(), "node-agent", "--kubeconfig", cluster.kubeconfig, "--xml", machine]
    command += ["--node", "late", "--interval", "1s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as agent:
        try:
            assert "cannot annotate node late" in agent.stderr.readline()
            cluster.add_node("late", gpus=2)
            eventually(lambda: "numa=2,0" in str(cluster.get("Node", "late")["metadata"]))
        finally:
            agent.terminate()
    assert agent.returncode == 0


def test_the_node_agent_refuses_what_it_cannot_read(tmp_path):
    junk = tmp_path / "junk"
    junk.write_text("kind: Pod\n")
    for flag, cause in (("--xml", "not a topology"), ("--kubelet-config", "KubeletConfiguration")):
        result = run_muster("node-agent", "--print", flag, junk)
        assert result.returncode == 1
        assert cause in result.stderr


def test_simulate_packs_a_pod_list_and_plots_it(tmp_path):
    nodes, pods, plot = tmp_path / "nodes.csv", tmp_path / "a&b.csv", tmp_path / "plot.svg"
    nodes.write_text("sn,cpu_milli,memory_mib,gpu\na,1000,1000,1\nb,1000,1000,1\n")
    pods.write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,1,300\n")
    lists = ["simulate", "--nodes", nodes, "--pods", pods]

    # Each pod takes 3 of a GPU's 8 slices, so 2 of them are always left over.
    result = run_muster(*lists, "--policy", "all", "--plot", plot)
    rows = [line.split() for line in result.stdout.splitlines()[-3:]]
    assert {row[0]: row[3] for row in rows} == dict.fromkeys(
        ("fragmentation", "binpacking", "fair"), "75.00"
    )
    assert len(ET.parse(plot).findall("{*}polyline")) == 3
    assert "fragmentation, binpacking, fair" in run_muster(*lists, "--policy", "fgd").stderr
