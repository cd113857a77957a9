"""10,000 seeded histories, each played with and without restarts of muster."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[3]
SEEDS = int(os.environ.get("MUSTER_SEEDS", "10000"))
FIRST_SEED = int(os.environ.get("MUSTER_FIRST_SEED", "1"))


def differs(seed):
    """A failure ends the program, so each seed has a process of its own."""
    settings = {"MUSTER_FIRST_SEED": str(seed), "MUSTER_SEEDS": "1"}
    program = ROOT / "build/tests/restart_equivalence"
    played = subprocess.run([program], env=settings, capture_output=True, timeout=60, check=False)
    return played.returncode != 0


def test_restarts_change_nothing():
    seeds = range(FIRST_SEED, FIRST_SEED + SEEDS)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = [seed for seed, bad in zip(seeds, pool.map(differs, seeds), strict=True) if bad]
    assert failed == []
