"""Evictions that waste little: notice, checkpoints and moves."""

from datetime import UTC, datetime

from harness import GPU, eventually, job, queue_file, role, stays, tfjob
from harness.kinds import uids

AT_ONCE = {"preemption.delay": "0s"}
OWED = {"resources": {"guaranteed": {GPU: 1}}, "properties": AT_ONCE}


def worker(name, annotations, **options):
    roles = {"Worker": role(1, **options)}
    run_policy = {"backoffLimit": 0}
    return job("TFJob", name, roles, queue="root.b", annotations=annotations, run_policy=run_policy)


def notice_of(submitted):
    (pod,) = submitted.pods()
    return pod["metadata"]["annotations"].get("muster/evict-at")


def test_a_warned_job_runs_until_it_reports_a_checkpoint(cluster, muster):
    cluster.add_node("a", gpus=1)
    muster.start(queue_file(a=OWED, b={}))
    borrower = cluster.submit(worker("borrower", {"muster/notice": "8m"}, gpus=1))
    before = uids(borrower.wait_pods(1))

    withdrawn = cluster.submit(tfjob("withdrawn", gpus=1, queue="root.a"))
    eventually(lambda: notice_of(borrower))
    withdrawn.delete()
    eventually(lambda: not notice_of(borrower))

    owner = cluster.submit(tfjob("owner", gpus=1, queue="root.a"))
    deadline = eventually(lambda: notice_of(borrower))
    assert 6 * 60 < (datetime.fromisoformat(deadline) - datetime.now(UTC)).total_seconds() <= 481
    eventually(lambda: "Notice" in [event["reason"] for event in borrower.events()])
    muster.restart()
    stays(lambda: uids(borrower.pods(phase="Running")) == before and not owner.pods())
    assert notice_of(borrower) == deadline

    saved = {"muster/checkpointed-at": datetime.now(UTC).isoformat()}
    borrower.patch({"metadata": {"annotations": saved}})
    owner.wait_pods(1)
    owner.finish()
    borrower.wait_pods(1)
    assert not notice_of(borrower)


def test_a_movable_job_makes_room_for_a_whole_node_and_runs_on(cluster, muster):
    cluster.add_node("a", gpus=4)
    muster.start(queue_file(a={"properties": AT_ONCE}, b={}))
    movable = cluster.submit(worker("movable", {"muster/movable": "true"}, gpus=1))
    movable.wait_pods(1)
    cluster.add_node("b", gpus=4)
    on_b = {"nodeSelector": {"kubernetes.io/hostname": "b"}}
    fixed = cluster.submit(worker("fixed", {}, gpus=1, spec=on_b))
    before = uids(fixed.wait_pods(1))

    large = cluster.submit(tfjob("large", gpus=4, queue="root.a"))
    large.wait_pods(1)
    movable.wait_pods(1)
    assert [list(each.placement().values()) for each in (large, movable)] == [["a"], ["b"]]
    assert uids(fixed.pods()) == before
    eventually(lambda: any("moved to make room" in each["message"] for each in movable.events()))
    movable.finish()
