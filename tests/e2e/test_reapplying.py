"""GitOps tools apply the same file all day. One for Kueue says `suspend: true` every time."""

import json

import pytest

from harness import GPU, eventually, job, queue_file, role
from harness.disruptions import catch_up, members, runs_on, wait_members
from harness.submitted import Job
from harness.workloads import batch_job, jobs_shown, used
from sandbox.errors import SandboxError

KUEUE_QUEUE = {"kueue.x-k8s.io/queue-name": "team"}
SERVER_SIDE = ["apply", "--server-side", "--force-conflicts"]
# The command that creates the job, and the one that sends its file again.
WAYS = {
    "apply": (["apply"], ["apply"]),
    "server-side": (SERVER_SIDE, SERVER_SIDE),
    "replace": (["create"], ["replace"]),
}


def suspension(kind, value):
    return {"suspend": value} if kind == "Job" else {"runPolicy": {"suspend": value}}


def file_of(kind):
    if kind == "Job":
        manifest = batch_job("a", 2, gpus=1)
    else:
        manifest = job(kind, "a", {"Worker": role(2, gpus=1)})
    manifest["metadata"] = {"name": "a", "labels": KUEUE_QUEUE}
    manifest["spec"] |= suspension(kind, True)
    return json.dumps(manifest)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("kind", "has_webhook"),
    [("TFJob", False), ("TFJob", True), ("Job", True)],
    ids=["TFJob-alone", "TFJob-webhook", "Job-webhook"],
)
def test_an_unchanged_file_disturbs_nothing_and_the_owner_can_still_pause(
    request, cluster, muster, kind, has_webhook, way
):
    cluster.add_node("node", gpus=2)
    login = []
    if has_webhook:
        admission = request.getfixturevalue("admission")
        admission.start(queue_file(team={}))
        # The admission policy exempts administrators.
        admission.api_of("ada")
        login = ["--as=ada", "--as-group=users"]
    else:
        muster.start(queue_file(team={}))

    def send(command):
        # `replace` reads the job's version first, and its controller may write in between.
        def is_sent():
            try:
                arguments = [*login, *command, "--validate=false", "--filename=-"]
                return cluster.kubectl(*arguments, stdin=file_of(kind))
            except SandboxError as error:
                if "the object has been modified" not in str(error):
                    raise
                return None

        eventually(is_sent)

    def set_suspend(value):
        patch = json.dumps({"spec": suspension(kind, value)})
        cluster.kubectl(*login, "patch", kind.lower(), "a", "--type=merge", f"--patch={patch}")

    create, repeat = WAYS[way]
    send(create)
    running = Job(cluster, cluster.get(kind, "a"))
    before = wait_members(running, 2)
    for _ in range(2):
        send(repeat)
        catch_up(cluster)
        runs_on(running, before, seconds=0.5)
    muster.restart()
    runs_on(running, before, seconds=0.5)
    assert used(muster, "root.team", GPU) == 2
    if has_webhook:
        assert jobs_shown(muster)["a"]["user"] == "ada"
        eventually(admission.answers)

    set_suspend(True)
    eventually(lambda: jobs_shown(muster)["a"]["state"] == "Suspended")
    eventually(lambda: not members(running) and used(muster, "root.team", GPU) == 0)
    set_suspend(False)
    wait_members(running, 2, without=before.values())
