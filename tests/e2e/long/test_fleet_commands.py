"""`muster submit`, `top`, `hold`, `release` and `cancel` on a fleet's hub."""

from harness import eventually
from harness.fleet import FleetJob


def test_jobs_are_reordered_held_and_followed_on_the_hub(fleet):
    fleet.start()

    def muster(command, *arguments, status=0):
        result = fleet.cli(command, *arguments)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    jobs = {}
    for name in ("first", "second", "third"):
        muster("submit", name, "--image=example.test/train", "--gpus=1")
        jobs[name] = FleetJob(fleet.cluster, fleet.cluster.get("PyTorchJob", name))
        jobs[name].wait_pending()
    assert "1 of 3" in muster("top", "third", "--user=nobody")
    assert muster("hold", "first") == "pytorchjob/first held\n"
    jobs["first"].wait("Suspended")
    fleet.a.add_nodes(1, gpus=1)
    jobs["third"].wait_on(fleet.a)
    muster("cancel", "second", "third")
    muster("release", "first")
    jobs["first"].wait_on(fleet.a)
    muster("cancel", "--all", "--all-users")
    eventually(lambda: fleet.a.copy_of(jobs["first"]) is None)

    script = ["--env=SANDBOX_RUN_SECONDS=2", "--env=SANDBOX_EXIT_CODE=9"]
    log = muster("submit", "last", "--image=example.test/train", *script, "--follow", status=9)
    assert log.count("sandbox stand-in") == 1
    assert log.endswith("exit code 9\n")
