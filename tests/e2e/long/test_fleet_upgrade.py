"""What the released hub and its members stored comes through an upgrade of them all."""

import pytest

from harness import GPU, eventually, stays, tfjob
from harness.clock import wait_for_the_next_second
from harness.kinds import uids
from harness.release import released_muster


@pytest.fixture(scope="session")
def release():
    return released_muster()


def stop_fleet(fleet):
    for daemon in (fleet.hub, fleet.a.muster, fleet.b.muster):
        daemon.stop()


def start_fleet(fleet, program=None):
    for member in fleet.members:
        member.muster.start(program=program)
    fleet.start(program=program)


def copies(member):
    """A copy's generation would tell of an edit that nobody made."""
    items = (item["metadata"] for item in member.list("TFJob"))
    return {item["name"]: (item["uid"], item["generation"]) for item in items}


def dispatch_with_the_release(fleet, proxy):
    """Gives jobs on `a` that run, are paused and have finished, and one whose copy is not sent."""
    jobs = running, paused, done = [
        fleet.submit(tfjob(name, gpus=gpus))
        for name, gpus in (("running", 2), ("paused", 0), ("done", 0))
    ]
    for each in jobs:
        each.wait_on(fleet.a)
    paused.patch({"spec": {"runPolicy": {"suspend": True}}})
    fleet.a.copy_of(done).finish()
    paused.wait_on(fleet.a, "Suspended")
    done.wait_on(fleet.a, "Succeeded")
    eventually(lambda: not fleet.a.copy_of(paused).pods() and running.record().get("admitted"))
    sending = proxy.hold(r"POST .*/tfjobs($|\?(?!.*dryRun))", body='"name":"unsent"')
    unsent = fleet.submit(tfjob("unsent", gpus=1))
    sending.wait_hits()
    return [*jobs, unsent], sending


def queue_on_the_hub(fleet, name):
    wait_for_the_next_second(fleet.cluster)
    waiting = fleet.submit(tfjob(name, gpus=3))
    waiting.wait_pending(GPU)
    return waiting


def test_a_fleets_jobs_stay_on_their_member_with_one_copy(fleet, release):
    fleet.a.add_nodes(1, gpus=4)
    proxy = fleet.proxy(fleet.a)
    fleet.join(fleet.a, via=proxy)
    stop_fleet(fleet)
    start_fleet(fleet, release)
    (running, paused, done, unsent), sending = dispatch_with_the_release(fleet, proxy)
    older, younger = (queue_on_the_hub(fleet, name) for name in ("z-older", "a-younger"))
    stop_fleet(fleet)
    sending.lift()
    before, pods = copies(fleet.a), uids(fleet.a.list("Pod"))
    assert before.keys() == {"running", "paused", "done"}
    # A hub that had forgotten where these jobs are would now choose `b`, the tighter fit.
    fleet.b.add_nodes(1, gpus=1)

    start_fleet(fleet)
    unsent.wait_on(fleet.a)
    for each, state in ((running, "Running"), (paused, "Suspended"), (done, "Succeeded")):
        each.wait_on(fleet.a, state)
    stays(lambda: before.items() <= copies(fleet.a).items() and not copies(fleet.b))
    assert pods.items() <= uids(fleet.a.list("Pod")).items()

    # The hub still knows each copy for its own: edits, outcomes and deletions pass.
    paused.patch({"spec": {"runPolicy": {"suspend": False}}})
    paused.wait_on(fleet.a)
    done.delete()
    eventually(lambda: fleet.a.copy_of(done) is None and done.get() is None)
    fleet.a.copy_of(running).finish()
    running.wait_on(fleet.a, "Succeeded")
    older.wait_on(fleet.a)
    assert younger.member() is None
    fleet.a.copy_of(older).finish()
    younger.wait_on(fleet.a)
