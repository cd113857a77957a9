"""A job starts whole or not at all. Besides each test's own checks, the watcher checks that."""

from harness import BINDINGS, CREATIONS, GPU, bind_call, eventually, pod, stays, tfjob


def wait_for_a_running_job(jobs):
    return eventually(lambda: next((job for job in jobs if job.condition("Running")), None))


def test_of_three_waiting_gangs_exactly_one_takes_the_freed_node(cluster, muster, watcher):
    for node in cluster.add_nodes(2, gpus=8):
        cluster.run_pod(pod(f"fills-{node}", node=node, gpus=8))
    muster.start()
    waiting = [cluster.submit(tfjob(name, 8, gpus=1)) for name in "abc"]
    for job in waiting:
        job.wait("Queued", saying=GPU)
    cluster.delete("Pod", "fills-node-0")
    while waiting:
        running = wait_for_a_running_job(waiting)
        running.wait_pods(8)
        waiting.remove(running)
        for job in waiting:
            assert (job.state(), watcher.pods_ever(job), job.services()) == ("Queued", [], [])
        running.finish()
    assert watcher.peak(GPU) == 8


def test_a_job_that_can_never_fit_does_not_block_the_next(cluster, muster, watcher):
    cluster.add_nodes(2, memory="8Gi")
    muster.start()
    huge = cluster.submit(tfjob("huge", memory="12Gi"))
    queued = huge.wait("Queued", saying="memory")
    assert queued["reason"] == "NeverFits"
    cluster.submit(tfjob("small", memory="512Mi")).wait("Running")
    assert watcher.pods_ever(huge) == []


def test_a_resource_quota_admits_whole_jobs_only(cluster, muster, watcher):
    cluster.add_nodes(2, gpus=8)
    cluster.add_quota("team-gpus", {f"requests.{GPU}": "4"})
    muster.start()
    jobs = [cluster.submit(tfjob(name, 4, gpus=1)) for name in "ab"]
    too_large = cluster.submit(tfjob("c", 5, gpus=1))
    first = wait_for_a_running_job(jobs)
    first.wait_pods(4)
    (second,) = set(jobs) - {first}
    for job in (second, too_large):
        job.wait("Queued", saying="team-gpus")
        assert watcher.pods_ever(job) == []
    first.finish()
    second.wait_pods(4)
    assert (len(watcher.pods_ever(second)), watcher.pods_ever(too_large)) == (4, [])


def test_a_job_whose_bindings_are_refused_gives_way(cluster, muster, proxy):
    cluster.add_node("a", gpus=1)
    refusal = proxy.fail("POST .*/refused-worker-0/binding", 403, "a policy forbids this binding")
    muster.start(via=proxy)
    refused = cluster.submit(tfjob("refused", gpus=1))
    refusal.wait_hits()
    behind = cluster.submit(tfjob("behind", gpus=1))
    behind.wait("Running")
    refused.wait_pods(0, phase=None)
    eventually(lambda: any("a policy forbids" in event["message"] for event in refused.events()))
    refusal.lift()
    behind.finish()
    refused.wait("Running")


def test_a_half_bound_gang_is_completed_after_a_crash(cluster, muster, proxy, watcher):
    cluster.add_node("a", gpus=5)
    muster.start(via=proxy)
    finished = cluster.submit(tfjob("finished", 4, gpus=1))
    finished.finish()
    finished.wait_pods(4, "Succeeded")

    held = proxy.hold(BINDINGS, skip=2, times=2)
    half = cluster.submit(tfjob("half", 4, gpus=1))
    held.wait_hits(2)
    rival = cluster.submit(tfjob("rival", 2, gpus=1))
    rival.wait("Queued")
    half.wait_pods(2)
    muster.kill()
    held.lift()
    assert len(half.placement()) == 2

    muster.restart()
    half.wait_pods(4)
    assert len(watcher.pods_ever(half)) == 4
    # Exactly one GPU is left: too few for the rival, and enough for this job.
    last_gpu = cluster.submit(tfjob("last-gpu", gpus=1))
    last_gpu.wait("Running")
    assert watcher.pods_ever(rival) == []
    assert (finished.state(), len(watcher.pods_ever(finished))) == ("Succeeded", 4)
    half.finish()
    rival.wait("Running")


def test_a_repeated_bind_call_succeeds_and_counts_once(cluster, muster, proxy, watcher):
    cluster.add_node("a", gpus=2)
    lost = proxy.lose_reply(BINDINGS, times=1)
    muster.start(via=proxy)
    job = cluster.submit(tfjob("j", gpus=1))
    (member,) = job.wait_pods(1)
    assert lost.hits == 1
    for _ in range(2):
        reply = muster.call_extender("bind", bind_call(member, "a"))
        assert (reply.status, reply.json().get("Error", "")) == (200, "")
    cluster.submit(tfjob("other-gpu", gpus=1)).wait("Running")
    cluster.submit(tfjob("one-too-many", gpus=1)).wait("Queued")
    assert len(watcher.pods_ever(job)) == 1


def test_no_member_is_bound_until_the_last_has_arrived(cluster, muster, proxy):
    cluster.add_nodes(2, gpus=2)
    late = proxy.hold(CREATIONS, body='"j-worker-3"')
    muster.start(via=proxy)
    job = cluster.submit(tfjob("j", 4, gpus=1))
    late.wait_hits()
    job.wait_pods(3, "Pending")
    stays(lambda: not proxy.seen(BINDINGS))
    late.lift()
    job.wait_pods(4)


def test_a_gang_that_loses_a_node_in_mid_launch_starts_elsewhere(
    cluster, muster, api, proxy, watcher
):
    nodes = cluster.add_nodes(3, gpus=1)
    late = proxy.hold(CREATIONS, body='"j-worker-1"', times=1)
    muster.start(via=proxy)
    job = cluster.submit(tfjob("j", 2, gpus=1))
    late.wait_hits()
    creation = next(r.body for r in proxy.seen(CREATIONS) if '"j-worker-1"' in r.body)
    (planned,) = (node for node in nodes if f'"{node}"' in creation)
    cluster.patch("Node", planned, {"spec": {"unschedulable": True}})
    eventually(lambda: api.names("nodes?state=Cordoned") == [planned])
    late.lift()
    job.wait("Running")
    job.wait_pods(2)
    assert set(job.placement().values()) == set(nodes) - {planned}
    assert sorted(watcher.bind_order()) == ["j-worker-0", "j-worker-1"]


def test_deleting_a_job_in_mid_launch_frees_its_room(cluster, muster, api, proxy, watcher):
    cluster.add_node("a", gpus=2)
    late = proxy.hold(CREATIONS, body='"j-worker-1"')
    muster.start(via=proxy)
    job = cluster.submit(tfjob("j", 2, gpus=1))
    job.wait_pods(1, "Pending")
    behind = cluster.submit(tfjob("behind", 2, gpus=1))
    behind.wait("Queued")
    job.delete()
    eventually(lambda: "j" not in api.names("jobs"))
    late.lift()
    behind.wait_pods(2)
    assert sorted(watcher.bind_order()) == ["behind-worker-0", "behind-worker-1"]


def test_a_launch_waits_with_no_deadline_behind_others_of_its_size(cluster, muster, proxy):
    def waits_its_turn():
        begun = any('"next-worker-' in request.body for request in proxy.seen(CREATIONS))
        log = muster.log()
        return (not begun and "/next is back" not in log) or "/wide is back" in log

    cluster.add_node("a")
    throttled = proxy.fail(CREATIONS, 429, headers={"Retry-After": "60"}, body='"wide-worker-')
    muster.start(via=proxy, flags=["--launch-timeout=1s"])
    wide = cluster.submit(tfjob("wide", 70))
    throttled.wait_hits(70)
    cluster.submit(tfjob("next", 10))
    eventually(lambda: "/next is admitted" in muster.log())
    cluster.submit(tfjob("small"))
    eventually(lambda: any('"small-worker-0"' in r.body for r in proxy.seen(CREATIONS)))
    stays(waits_its_turn, seconds=3)
    wide.delete()
    eventually(lambda: any('"next-worker-' in r.body for r in proxy.seen(CREATIONS)))


def test_a_running_job_that_cannot_grow_holds_up_no_launch(cluster, muster, proxy):
    cluster.add_node("a")
    muster.start(via=proxy)
    policy = {"schedulingPolicy": {"minAvailable": 1}}
    grows = cluster.submit(tfjob("grows", run_policy=policy))
    grows.wait("Running")
    throttled = proxy.fail(CREATIONS, 429, headers={"Retry-After": "60"}, body='"grows-worker-')
    grows.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": 71}}}})
    throttled.wait_hits(70)
    cluster.submit(tfjob("next", 10)).wait("Running")
