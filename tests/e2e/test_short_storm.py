"""One of each fault. `./run test faults` is the long form, whose findings are kept here."""

from harness import BINDINGS, eventually, stays, tfjob
from harness.storm import Storm, faults


def test_the_promises_hold_through_one_of_each_fault(cluster, muster, proxy, watcher):
    storm = Storm(cluster, muster, proxy, watcher, seed=1)
    storm.run(faults(kills=3, each=1))
    audit = storm.settle()
    assert audit.violations == []
    assert audit.bindings >= 2 * storm.counts["jobs"]


def test_an_outage_does_not_count_towards_the_launch_deadline(cluster, muster, proxy, watcher):
    cluster.add_nodes(1)
    muster.start(flags=["--launch-timeout=10s"], via=proxy)
    second = proxy.hold(BINDINGS, skip=1)
    gang = cluster.submit(tfjob("a", 2))
    second.wait_hits()
    proxy.down()
    second.lift()
    stays(lambda: "timed out after" not in muster.log(), seconds=11)
    proxy.up()
    assert len(gang.wait_pods(2)) == len(watcher.pods_ever(gang))


def test_an_attempts_end_is_stored_before_its_bound_pods_are_deleted(cluster, muster, proxy):
    cluster.add_nodes(1)
    muster.start(flags=["--launch-timeout=6s"], via=proxy)
    refusal = proxy.fail(BINDINGS, body='"a-worker-1"')
    storing = proxy.hold("PATCH .*/tfjobs/a$", body="attempt")
    gang = cluster.submit(tfjob("a", 2))
    storing.wait_hits()
    stays(lambda: not proxy.seen("DELETE .*/pods/a-worker-0"))
    refusal.lift()
    storing.lift()
    eventually(lambda: proxy.seen("DELETE .*/pods/a-worker-0"))
    gang.wait_pods(2)
