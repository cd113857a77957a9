"""What holds a queue's jobs back, and what a new queue file would do to them: in the API, on the
command line and in the browser."""

import re
from datetime import datetime

import pytest
import yaml
from playwright.sync_api import expect

from harness import GPU, eventually, queue_file, run_muster, tfjob

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.xdist_group("ui")

LONG = "foundation_models_pretraining_and_long_context_evals"

# The names that do not fit in their own box, or in a box around them that hides the rest.
CUT_NAMES = """name => [...document.querySelectorAll("main a, main h1")]
  .filter((link) => link.textContent.includes(name))
  .filter((link) => {
    const range = document.createRange();
    range.selectNodeContents(link);
    const right = range.getBoundingClientRect().right - 1;
    for (let box = link; box; box = box.parentElement) {
      const hides = getComputedStyle(box).overflowX !== "visible";
      if (hides && right > box.getBoundingClientRect().right) return true;
    }
    return right > innerWidth;
  })
  .map((link) => link.parentElement.outerHTML)"""


def test_a_queue_shows_its_parents_cap_and_a_job_those_in_its_way(cluster, muster, api, ui):
    cluster.add_node("a", gpus=2, slices=4)
    leaves = [{"name": "busy", "resources": {"max": {GPU: 4}}}, {"name": LONG}]
    muster.start(queue_file(lab={"resources": {"max": {GPU: 4}}, "queues": leaves}, free={}))
    path = f"root.lab.{LONG}"
    for name, queue, gpus in [
        ("small", "lab.busy", 1),
        ("large", "lab.busy", 3),
        ("by", "free", 1),
    ]:
        api.job(cluster.submit(tfjob(name, gpus, gpus=1, queue=f"root.{queue}")), state="Running")
    waiting = cluster.submit(tfjob("waiting", 2, gpus=1, queue=path))

    in_the_way = api.job(waiting, reason="QueueFull")["inTheWay"]
    assert [(job["name"], job["gpus"]) for job in in_the_way["items"]] == [
        ("large", 0.75),
        ("small", 0.25),
    ]
    queue = api.get(f"queues/{path}")
    assert queue["caps"] == [{"queue": "root.lab", "resource": GPU, "used": 4, "max": 4}]
    assert api.get("queues/root.free")["caps"] == []

    def command(*arguments):
        return run_muster(*arguments, f"--kubeconfig={cluster.kubeconfig}").stdout

    listed = command("queues")
    assert f"{path} is capped by root.lab, which uses 4 of its 4 {GPU}." in listed
    assert re.search(rf"{LONG} .* 1 +0\.5 +Open", listed), listed
    why = command("why", "waiting")
    assert f"Behind:   tfjob/large -n {cluster.namespace}: Running in root.lab.busy" in why

    ui.open(f"/jobs/{cluster.namespace}/tfjob/waiting")
    expect(ui.card("In its way")).to_contain_text(re.compile("large.*small"))
    ui.open(f"/queues/{path}")
    ui.shows("1 waiting for 0.5 GPUs")
    expect(ui.card("Quota")).to_contain_text(f"Capped by root.lab, which uses 4 of its 4 {GPU}")
    # Four slices are one GPU in every view.
    ui.open("/queues/root.lab.busy")
    expect(ui.card("Quota")).to_contain_text(re.compile(r"GPUs\s*1"))
    for route in ("/", "/queues"):
        ui.open(route)
        ui.shows(re.compile(rf"busy\s*1\s*GPU\s*4\s*{GPU}"))
        ui.shows(re.compile(r"0\s*GPUs\s*\+ 0\.5 waiting"))
    ui.shows("Capped by root.lab")

    for width in (1280, 390):
        ui.page.set_viewport_size({"width": width, "height": 900})
        for route, title in [("/", "Overview"), ("/queues", "Queues"), (f"/queues/{path}", path)]:
            ui.open(route)
            expect(ui.page.locator("h1")).to_contain_text(title)
            ui.shows(LONG)
            assert ui.page.evaluate(CUT_NAMES, LONG) == [], (width, route)


def quotas(guarantee, maximum):
    protected = {"properties": {"preemption.min-runtime": "1h"}}
    file = queue_file(
        lender={"resources": {"guaranteed": {GPU: guarantee}}} | protected,
        owner={"resources": {"guaranteed": {GPU: 1}}, "properties": {"preemption.delay": "0s"}},
        capped={
            "resources": {"guaranteed": {"muster/gpu": 2}, "max": {GPU: maximum}},
            "properties": {"quota.preemption.delay": "3s", "preemption.min-runtime": "0s"},
        },
    )
    file["partitions"][0]["preemption"] = {"quotapreemptionenabled": True}
    return file


def test_the_preview_says_who_is_evicted_and_when(cluster, muster, api, ui):
    cluster.add_node("a", gpus=4)
    muster.start(quotas(2, 2))
    jobs = {}
    for name in ("lender-1", "lender-2", "capped-1", "capped-2"):
        jobs[name] = cluster.submit(tfjob(name, gpus=1, queue=f"root.{name[:-2]}"))
        api.job(jobs[name], state="Running")
    jobs["owner"] = cluster.submit(tfjob("owner", gpus=1, queue="root.owner"))
    api.job(jobs["owner"], reason="Shortage")

    def preview(file):
        answer = api.call("POST", "queue-file/preview", {"text": yaml.safe_dump(file)})
        assert (answer["overQuota"]["total"], answer["horizonSeconds"]) == (0, 7 * 24 * 3600)
        return [answer[effect]["items"] for effect in ("evicted", "admitted")]

    assert preview(quotas(2, 2)) == [[], []]
    (reclaimed,), (starts,) = preview(quotas(1, 2))
    assert (reclaimed["name"][:-2], starts["name"]) == ("lender", "owner")
    assert 3000 < reclaimed["afterSeconds"] <= 3600
    ui.open_as_administrator("/quota")
    ui.page.get_by_label("Queue file").fill(yaml.safe_dump(quotas(1, 2)))
    expect(ui.card("Would be evicted")).to_contain_text(re.compile(r"lender-.*owner.*after 5\dm"))

    # What is due anyway is not put down to an edit.
    muster.write_queues(quotas(1, 2))
    eventually(lambda: api.get("queues/root.lender")["guaranteed"] == {GPU: 1})
    assert preview(quotas(1, 2)) == [[], []]

    (victim,), (starts,) = preview(quotas(2, 1))
    assert (victim["afterSeconds"], starts["name"]) == (3, "owner")
    muster.write_queues(quotas(2, 1))
    api.job(jobs["owner"], state="Running")

    def evictions():
        steps = [(name, step) for name, job in jobs.items() for step in api.job(job)["timeline"]]
        return [(name, step) for name, step in steps if step["event"] == "Preempted"]

    ((name, step),) = eventually(evictions)
    assert name == victim["name"]
    assert victim["message"] in step["message"].lower()
    assert datetime.fromisoformat(step["time"]) >= datetime.fromisoformat(victim["at"])


def test_the_try_page_shows_warnings_and_refusals(cluster, muster, ui):
    muster.start()
    manifest = tfjob("x", run_policy={"suspend": True})
    manifest["metadata"] |= {"namespace": cluster.namespace, "annotations": {"muster/notic": "1m"}}
    ui.open_as_administrator("/try")
    for name, words in [
        ("x", r"Suspended.*muster/notice\?"),
        ("X", "would not be queued.*metadata.name"),
    ]:
        manifest["metadata"]["name"] = name
        ui.page.get_by_label("Manifest").fill(yaml.safe_dump(manifest))
        ui.button("Would it start?").click()
        ui.shows(re.compile(words))
