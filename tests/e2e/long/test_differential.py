"""muster against the real kube-scheduler, on MUSTER_SEEDS cases from MUSTER_FIRST_SEED.

With MUSTER_ONLY=devices, it passes over the seeds that have none.
"""

import itertools
import os

import pytest

from harness.differential import compare
from harness.differential.generate import FULL_TURN, has_devices

FIRST = int(os.environ.get("MUSTER_FIRST_SEED", "0"))
ONLY = {"": lambda _seed: True, "devices": has_devices}[os.environ.get("MUSTER_ONLY", "")]
COUNT = int(os.environ.get("MUSTER_SEEDS", "2000"))
SEEDS = list(itertools.islice(filter(ONLY, itertools.count(FIRST)), COUNT))


@pytest.fixture
def watcher():
    """None, as its record of so many cases would take gigabytes."""


def test_muster_and_kube_scheduler_agree(cluster, muster, tmp_path):
    verdicts = compare(cluster, muster, SEEDS, tmp_path)
    verdicts.check()
    if len(SEEDS) >= FULL_TURN and ONLY is not has_devices:
        assert verdicts.unexercised() == set()
