"""Logs in the web UI: in many tabs, and through broken connections."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness import tfjob
from harness.conformance import evict

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.xdist_group("ui")

CONNECTIONS_PER_HOST = 6

# Cuts a read at each character in turn, and resumes as a kubelet would: from a whole second. Lines
# repeat, share a time, are out of order and have a zone. The first read gets only a tail.
CUT_EVERYWHERE = """async () => {
  const { Transcript } = await import("./transcript.js");
  const lines = ["10.1 old", "10.2 same", "10.3 same", "10.3 twin", "13.000000001 out",
                 "12.999999999 err", "13.5 ", "20.25 last"]
    .map((line) => `2025-01-31T09:00:${line.replace(" ", "+01:00 ")}\\n`);
  const tail = lines.slice(1).join("");
  const texts = new Set();
  for (let cut = 0; cut <= tail.length; cut++) {
    const transcript = new Transcript();
    transcript.beginRead()(tail.slice(0, cut));
    for (let again = 0; again < 2; again++) {
      const since = Date.parse(transcript.resumeAt);
      const rest = lines.filter((line) => Date.parse(line.split(" ")[0]) >= since);
      const take = transcript.beginRead();
      for (const character of since ? rest.join("") : tail) take(character);
    }
    texts.add(transcript.text);
  }
  return [...texts];
}"""


@pytest.fixture
def job(cluster, muster):
    cluster.add_node("roomy")
    muster.start()
    setup = {"initContainers": [{"name": "setup", "image": "example.test/setup:1"}]}
    job = cluster.submit(tfjob("train", 2, spec=setup, restart="Never"))
    job.wait("Running")
    job.wait_pods(2)
    return job


def open_log(ui, job, pod):
    token = json.dumps(job.cluster.sandbox.layout.pki.admin_token())
    ui.page.add_init_script(f"sessionStorage.setItem('muster-token', {token})")
    ui.open(f"/jobs/{job.namespace}/tfjob/{job.name}?pod={pod}")
    log = ui.card(f"Log of {pod}")
    expect(log).to_contain_text("example.test/train:1")
    return log


def test_many_open_logs_leave_room_for_other_pages(cluster, job, ui):
    logs = [open_log(ui.new_tab(), job, "train-worker-1") for _ in range(CONNECTIONS_PER_HOST)]
    ui.open("/jobs")
    expect(ui.link("train")).to_be_visible()
    cluster.script_pod("train-worker-1", exit_code=0)
    for log in logs:
        expect(log).to_contain_text("exit code 0")
        assert log.locator("pre").text_content() == job.logs("worker-1")


def test_a_log_goes_on_where_its_connection_broke(cluster, muster, api, job, ui):
    log = open_log(ui, job, "train-worker-0")
    log.get_by_label("container").select_option("setup")
    expect(log).to_contain_text("example.test/setup:1")
    expect(log).to_contain_text("Ended")
    ui.page.get_by_title("Log of train-worker-1").click()
    log = ui.card("Log of train-worker-1")
    expect(log).to_contain_text("example.test/train:1")

    muster.kill()
    expect(log).to_contain_text("Trying again")
    cluster.script_pod("train-worker-1", exit_code=0)
    cluster.wait_pod("train-worker-1", "Succeeded")
    muster.restart()
    expect(log).to_contain_text("Ended")
    assert log.locator("pre").text_content() == job.logs("worker-1")
    assert ui.page.evaluate(CUT_EVERYWHERE) == ["same\nsame\ntwin\nout\nerr\n\nlast\n"]

    path = f"pods/{job.namespace}/train-worker-1"
    assert {"name": "setup", "running": False, "restarts": 0} in api.get(path)["statuses"]
    assert api.send("GET", f"{path}/log?sinceTime=2999-01-01T00:00:00Z").text == ""
    assert api.refusal("GET", f"{path}/log?sinceTime=noon")[0] == 400

    ui.page.get_by_title("Log of train-worker-0").click()
    log = ui.card("Log of train-worker-0")
    expect(log).to_contain_text("example.test/train:1")
    evict(cluster, "train-worker-0")
    expect(log).to_contain_text(re.compile("--- a new pod ---\\s+sandbox stand-in"))
