"""The web UI, in headless Chromium."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from harness import GPU, eventually, queue_file, tfjob
from harness.devices import add_device_node, claim_template, claiming, static_mig
from harness.tenants import replicated
from harness.workloads import add_jobset_crd, add_one_of_each_kind

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.xdist_group("ui")

QUEUES = f"""\
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: lab
            resources:
              max: {{{GPU}: 1}}
          - name: team
            resources:
              guaranteed: {{{GPU}: 2}}
              max: {{{GPU}: 4}}
"""
MARKUP = '<img src=x onerror="document.title=1"><script>throw 1</script>'


@pytest.fixture
def busy(cluster, muster):
    """`first` runs in root.team, and `second` waits for its quota."""
    cluster.add_nodes(2, gpus=4)
    metadata = {"name": "muster-config", "namespace": "muster-system"}
    cluster.create({"kind": "ConfigMap", "metadata": metadata, "data": {"queues.yaml": QUEUES}})
    muster.start(flags=["--namespace=muster-system"])
    first = cluster.submit(tfjob("first", 2, gpus=2, queue="root.team"))
    first.wait("Running")
    setup = {"initContainers": [{"name": "setup", "image": "example.test/setup:1"}]}
    manifest = tfjob("second", 2, gpus=2, queue="root.team", command=[MARKUP], spec=setup)
    second = cluster.submit(manifest)
    second.wait("Queued", saying=GPU)
    return first, second


def stored_queues(cluster):
    return cluster.get("ConfigMap", "muster-config", "muster-system")["data"]["queues.yaml"]


def test_following_a_job_from_waiting_to_its_logs(cluster, busy, ui):
    first, second = busy
    ui.open()
    ui.shows(re.compile(r"GPUs in use\s*4\s*of 8"))
    expect(ui.card("GPU use")).to_contain_text(re.compile(r"root\.team\s*4"))
    ui.card("Waiting").get_by_role("link", name="second").click()
    ui.shows(second.condition("Queued")["message"])
    ui.shows("1st of 1 in line")
    ui.shows("No pods yet")

    first.finish()
    second.wait_pods(2)
    expect(ui.page.get_by_role("heading", level=1)).to_contain_text("Running")
    expect(ui.card("Timeline")).to_contain_text(re.compile("Created.*Waiting.*Admitted.*Running"))
    expect(ui.card("Members")).to_contain_text(second.placement()["second-worker-1"])
    ui.page.get_by_title("Log of second-worker-1").click()

    log = ui.card("Log of second-worker-1")
    log.get_by_role("button", name="Sign in").click()
    ui.sign_in("wrong")
    expect(ui.page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    ui.sign_in(cluster.sandbox.layout.pki.admin_token())
    expect(log).to_contain_text(f"command: {MARKUP}")
    expect(ui.page.locator("main img, main script")).to_have_count(0)

    ui.page.reload()
    expect(log).to_contain_text("Following")
    cluster.script_pod("second-worker-1", exit_code=0)
    expect(log).to_contain_text("exit code 0")
    with ui.page.expect_download() as download:
        ui.button("Download").click()
    assert download.value.path().read_text() == second.logs("worker-1")
    log.get_by_label("container").select_option("setup")
    expect(log).to_contain_text("example.test/setup:1")


def test_a_deployments_replicas_are_shown_as_one_job(cluster, admission, ui):
    cluster.add_node("roomy", gpus=2)
    admission.start(QUEUES)
    cluster.create(replicated("Deployment", "model", 3, queue="root.team", gpus=1))
    ui.open_as_administrator()
    ui.open("/jobs")
    ui.link("model").click()
    ui.shows(f"Deployment in {cluster.namespace}")
    expect(ui.card("Members").get_by_text("Running")).to_have_count(2)
    ui.shows("shortage of")


def test_other_controllers_workloads_are_shown_like_any_job(cluster, admission, ui):
    add_jobset_crd(cluster)
    admission.start(QUEUES)
    kinds = add_one_of_each_kind(cluster)
    heading = ui.page.get_by_role("heading", level=1)
    ui.open_as_administrator()
    for name, kind in kinds.items():
        ui.open("/jobs")
        ui.link(name).click()
        expect(heading).to_contain_text(re.compile(f"{name}.*Waiting"))
        ui.shows(f"{kind} in {cluster.namespace}")
        expect(ui.card("Details")).to_contain_text("root.team")

    ui.open(f"/jobs/{cluster.namespace}/jobset/set")
    ui.button("Suspend").click()
    ui.confirm("Suspend")
    expect(heading).to_contain_text("Suspended")
    cluster.delete("Pod", "lone")
    cluster.add_node("roomy", gpus=4)
    for path in ("job/batch", "podgroup/pair"):
        ui.open(f"/jobs/{cluster.namespace}/{path}")
        expect(heading).to_contain_text(re.compile(f"{path.split('/')[1]}.*Running"))
        expect(ui.card("Members")).to_contain_text(re.compile("roomy.*Running.*Running"))


def test_claimed_gpus_are_shown_like_any_others(cluster, muster, api, ui):
    cluster.require(34, "dynamic resource allocation")
    cluster.add_node("whole", dra_gpus=2)
    add_device_node(cluster, "mig", static_mig("mig", 0, ["3g.40gb", "3g.40gb"]))
    cluster.create(claim_template("one-gpu"))
    muster.start(queue_file(team={}))
    claims = claiming("one-gpu")
    cluster.submit(tfjob("first", 2, queue="root.team", spec=claims)).wait("Running")
    cluster.submit(tfjob("second", queue="root.team", spec=claims)).wait("Queued")
    ui.open()
    ui.shows(re.compile(r"GPUs in use\s*2\s*of 2\.\d"))
    expect(ui.card("GPU use")).to_contain_text(re.compile(r"root\.team\s*2"))
    ui.card("Waiting").get_by_role("link", name="second").click()
    ui.shows("without the devices that it claims (one-gpu)")
    ui.open("/nodes")
    ui.shows(re.compile(r"mig-3g\.40gb\s*0 of 2 instances.*H100-80GB-HBM3\s*2 of 2 GPUs"))
    ui.link("whole").click()
    expect(ui.card("Devices")).to_contain_text("2 of 4 claimed")
    expect(ui.card("Devices")).to_contain_text(
        re.compile(r"gpu-0.*Claimed\s*first\s*first-worker-")
    )
    assert [each["state"] for each in api.get("nodes/mig")["devices"]] == ["Free", "Free"]
    whole = api.get("nodes/whole")
    held = [device for each in whole["occupants"] for device in each["devices"]]
    assert sorted(held) == [each["id"] for each in whole["devices"] if each["state"] == "Claimed"]


def test_changing_a_quota_so_that_a_waiting_job_starts(cluster, busy, ui):
    _, second = busy
    ui.open_as_administrator(f"/jobs/{cluster.namespace}/tfjob/second")
    ui.link("Try another quota").click()
    editor = ui.page.get_by_label("Queue file")
    expect(editor).to_be_focused()
    assert ui.page.evaluate("getSelection().toString()").strip() == "- name: team"

    editor.fill(QUEUES.replace("guaranteed", "garanteed"))
    expect(ui.page.get_by_role("alert")).to_contain_text(re.compile("guaranteed.*line 12"))
    expect(ui.button("Apply")).to_be_disabled()

    editor.fill(QUEUES.replace(f"{GPU}: 4", f"{GPU}: 3"))
    expect(ui.card("Would be over quota")).to_contain_text("first")

    larger = QUEUES.replace(f"{GPU}: 4", f"{GPU}: 8")
    editor.fill(larger)
    expect(ui.card("Would start")).to_contain_text("second")
    expect(ui.card("Queues")).to_contain_text("max: 4 → 8")
    with ui.page.expect_download() as download:
        ui.button("Export").click()
    assert download.value.path().read_text() == larger
    assert (second.state(), stored_queues(cluster)) == ("Queued", QUEUES)

    ui.button("Apply").click()
    ui.confirm("Apply")
    second.wait("Running")
    assert stored_queues(cluster) == larger
    ui.link("Queues").click()
    ui.shows("2 guaranteed · 8 max")


def test_suspend_resume_and_delete_need_the_users_own_rights(cluster, busy, ui):
    first, second = busy
    page = f"/jobs/{cluster.namespace}/tfjob/first"
    ui.open(page)
    ui.button("Delete").click()
    ui.sign_in(cluster.kubectl("create", "token", "default").strip())
    ui.confirm("Delete")
    expect(ui.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("delete")
    ui.confirm("Cancel")
    assert first.state() == "Running"

    ui.open_as_administrator(page)
    assert "token" not in ui.page.url
    ui.button("Suspend").click()
    ui.confirm("Suspend")
    second.wait("Running")
    ui.button("Resume").click()
    ui.confirm("Resume")
    ui.shows("Queue full")
    ui.button("Delete").click()
    ui.confirm("Delete")
    eventually(lambda: first.get() is None)
    expect(ui.link("second")).to_be_visible()
    expect(ui.link("first")).to_have_count(0)


def test_trying_a_manifest(cluster, busy, ui):
    ui.open_as_administrator("/try")
    ui.page.get_by_label("Namespace").fill(cluster.namespace)
    editor = ui.page.get_by_label("Manifest")
    ui.button("Use an example").click()
    ui.button("Would it start?").click()
    ui.shows(re.compile("PyTorchJob example.*8 GPUs.*root.lab"))
    for manifest, answer in [
        (tfjob("small", gpus=1, queue="root.lab"), re.compile(r"would start now.*node-\d")),
        (tfjob("large", 2, gpus=1, queue="root.team"), "It would wait: Queue full"),
        (tfjob("bad", -1), re.compile("not be queued.*replicas")),
    ]:
        editor.fill(yaml.safe_dump(manifest))
        editor.press("Control+Enter")
        ui.shows(answer)
    assert len(cluster.list("TFJob")) == 2


def test_searching_and_paging_by_keyboard(cluster, muster, ui):
    cluster.add_node("sliced", gpus=2, slices=4)
    muster.start(queue_file(team={}))
    ui.open("/jobs")
    ui.shows("No jobs yet")
    for i in range(55):
        cluster.submit(tfjob(f"idle-{i:02}", run_policy={"suspend": True}, queue="root.team"))
    labelled = tfjob("train", 3, gpus=1, queue="root.team")
    labelled["metadata"]["labels"]["applicationId"] = "run-42"
    cluster.submit(labelled).wait("Running")
    keyboard = ui.page.keyboard

    ui.shows("1–50 of 56")  # noqa: RUF001
    keyboard.press("]")
    expect(ui.page.locator("tbody tr")).to_have_count(6)
    keyboard.type("/RUN-42")
    expect(ui.page.locator("tbody tr")).to_have_count(1)
    expect(ui.page).to_have_url(re.compile(r"#/jobs\?search=RUN-42$"))
    keyboard.press("Enter")
    expect(ui.link("train")).to_be_focused()
    keyboard.press("Enter")
    expect(ui.card("Details")).to_contain_text("run-42")
    ui.page.go_back()
    expect(ui.page.get_by_role("searchbox")).to_have_value("RUN-42")

    keyboard.press("4")
    expect(ui.page.get_by_role("img", name="root.team: 3 slices, Free: 5 slices")).to_be_visible()
    keyboard.press("j")
    keyboard.press("Enter")
    expect(ui.card("Pods and held room")).to_contain_text("train-worker-2")

    background = "getComputedStyle(document.body).backgroundColor"
    light = ui.page.evaluate(background)
    keyboard.press("t")
    ui.page.reload()
    ui.shows("train-worker-2")
    assert ui.page.evaluate(background) != light


def test_errors_say_what_is_wrong_and_pass(cluster, muster, ui):
    muster.start(queue_file(team={}))
    ui.open("/jobs/nowhere/tfjob/absent")
    ui.link("Go to Jobs").click()
    ui.open("/no/such/%zz")
    ui.shows("There is no such page")
    ui.open("token=expired")
    ui.shows("signed out")
    ui.shows("No node has GPUs")

    ui.open("/queues")
    ui.shows("team")
    muster.write_queues(f"partitions: [{{name: default, '{MARKUP}': 1}}]")
    expect(ui.page.get_by_role("alert")).to_contain_text("<img src=x")
    muster.stop()
    ui.shows("Offline")
    expect(ui.link("team")).to_be_visible()
    muster.write_queues(queue_file(other={}))
    muster.restart()
    expect(ui.link("other")).to_be_visible()
    expect(ui.page.get_by_text("Offline")).to_have_count(0)
