"""The clock that gives objects their creationTimestamp."""

from harness.waiting import eventually


def wait_for_the_next_second(cluster):
    def now():
        probe = {"metadata": {"name": "clock"}}
        reply = cluster.api.post(f"{cluster.path('ConfigMap')}?dryRun=All", probe)
        return reply["metadata"]["creationTimestamp"]

    began = now()
    eventually(lambda: now() > began)
