"""Everything in deploy/examples works on a sandbox's default nodes. test_devices.py has the job
that needs others."""

from harness import EXAMPLES, eventually, run_muster
from sandbox.nodes import DEFAULT_NODES, parse_nodes


def test_every_example_job_runs_in_the_example_queues(cluster, muster):
    queues = EXAMPLES / "queues.yaml"
    assert run_muster("check", queues).returncode == 0
    cluster.sandbox.add_nodes(parse_nodes(DEFAULT_NODES))
    muster.start(queues.read_text())
    files = sorted(set(EXAMPLES.glob("*job*.yaml")) - set(EXAMPLES.glob("*-dra.yaml")))
    jobs = [job for file in files for job in cluster.apply(file)]
    assert jobs
    for job in jobs:
        # Some end by themselves.
        eventually(lambda j=job: j.state() in ("Running", "Succeeded"), f"{job} to run")
        job.end_pods()
    for job in jobs:
        job.wait("Succeeded")
