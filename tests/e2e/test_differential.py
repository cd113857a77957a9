"""muster's planner against the real kube-scheduler. `./run test differential` plays more seeds."""

from harness.differential import compare
from harness.differential.generate import fewest_seeds


def test_muster_and_kube_scheduler_agree_on_every_feature(cluster, muster, tmp_path):
    verdicts = compare(cluster, muster, fewest_seeds(), tmp_path)
    verdicts.check()
    assert verdicts.unexercised() == set()
