"""The seeded traces and queue files."""

import random
from collections.abc import Iterator

_PODS = (1, 1, 1, 1, 2, 2, 4, 8)
_GPUS = (1, 1, 1, 2, 4, 8)
_NAME = "application-1506638472019"
_HEADER = "submit,duration,pods,gpus,cpu,memory,queue"


def backlog(jobs: int, *, queues: int = 1, distinct: bool = False) -> Iterator[str]:
    """Jobs of 10 minutes to 2 hours, all submitted at once. With `distinct`, no two ask for the
    same memory. The queues change nothing else about the jobs."""
    draw = random.Random(1)
    yield _HEADER
    for number in range(jobs):
        seconds, pods, gpus = draw.randint(600, 7200), draw.choice(_PODS), draw.choice(_GPUS)
        mebibytes = 16384 * gpus
        if distinct:
            mebibytes = 16384 + number * 7919 % 65536
        queue = int(draw.random() * queues)
        yield f"0,{seconds},{pods},{gpus},{4 * gpus},{mebibytes}Mi,root.q{queue}"


def stream(jobs: int) -> Iterator[str]:
    """Named jobs of one pod and up to 10 minutes, one each second. 100 nodes of 8 keep up. One in a
    thousand comes after the job before it."""
    draw = random.Random(1)
    yield "name,submit,duration,gpus,user,after"
    for number in range(jobs):
        after = f"{_NAME}-{number - 1}" if number % 1000 == 999 else ""
        yield f"{_NAME}-{number},{number},{draw.randint(1, 600)},1,u{draw.randrange(300)},{after}"


def _queue_file(leaves: Iterator[str]) -> Iterator[str]:
    yield "partitions:"
    yield "- name: default"
    yield "  queues:"
    yield "  - name: root"
    yield "    submitacl: '*'"
    yield "    queues:"
    yield from (f"    {line}" for line in leaves)


def even_queues(count: int, gpus: int) -> Iterator[str]:
    """One plain queue, or several that are each guaranteed an even share of the GPUs."""
    share = f", resources: {{guaranteed: {{nvidia.com/gpu: {gpus // count}}}}}" if count > 1 else ""
    return _queue_file(f"- {{name: q{number}{share}}}" for number in range(count))


def _team(number: int) -> Iterator[str]:
    yield f"- name: team-{number}"
    yield f"  submitacl: ' team-{number}'"
    yield "  properties: {application.sort.policy: fair, preemption.delay: 60s}"
    yield "  resources:"
    yield "    guaranteed: {vcore: 16, memory: 64Gi, nvidia.com/gpu: 2}"
    yield "    max: {vcore: 512, memory: 2Ti, nvidia.com/gpu: 64, rdma/hca_shared_devices: 64}"
    yield "  limits:"
    yield "  - {users: ['*'], maxapplications: 20}"


def team_queues(count: int) -> Iterator[str]:
    """Leaves of about 350 bytes, with most of what a queue can have."""
    return _queue_file(line for number in range(count) for line in _team(number))
