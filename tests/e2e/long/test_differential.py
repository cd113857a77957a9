"""muster against the real kube-scheduler, on MUSTER_SEEDS cases from MUSTER_FIRST_SEED."""

import os

import pytest

from harness.differential import compare
from harness.differential.generate import FULL_TURN

FIRST = int(os.environ.get("MUSTER_FIRST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("MUSTER_SEEDS", "2000")))


@pytest.fixture
def watcher():
    """None, as its record of so many cases would take gigabytes."""


def test_muster_and_kube_scheduler_agree(cluster, muster, tmp_path):
    verdicts = compare(cluster, muster, SEEDS, tmp_path)
    verdicts.check()
    if len(SEEDS) >= FULL_TURN:
        assert verdicts.unexercised() == set()
