"""The quota editor when tokens expire, saves go wrong and others edit too."""

import pytest
from playwright.sync_api import expect

from harness import GPU, eventually

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.xdist_group("ui")

HOME = "muster-system"
FILE_ROUTE = "**/api/v1/queue-file"
WRITES = "PATCH .*/configmaps/muster-config$"

# Random edits of texts whose lines repeat, as a queue file's do.
MERGE_AT_RANDOM = """async () => {
  const [{ changesOf }, { merge }] = await Promise.all([import("./diff.js"), import("./merge.js")]);
  let seed = 1;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const lines = () => Array.from({ length: 1 + random(8) }, () => "abc"[random(3)]);
  const wrong = [];
  for (let round = 0; round < 2000; round++) {
    const [old, now] = [lines(), lines()];
    const patched = [...old];
    for (const { start, end, added } of changesOf(old, now).reverse()) {
      patched.splice(start, end - start, ...added);
    }
    const [base, edit] = [old.join("\\n"), now.join("\\n")];
    const merged = [[edit, base], [base, edit], [edit, edit]].map((each) => merge(base, ...each));
    if ([patched.join("\\n"), ...merged.map(({ text }) => text)].some((text) => text !== edit)) {
      wrong.push([base, edit]);
    }
  }
  return wrong;
}"""


def queues(**limits):
    head = (
        'partitions:\n  - name: default\n    queues:\n      - name: root\n        submitacl: "*"\n'
    )
    leaves = (
        f"          - name: {name}\n            resources:\n              max:\n"
        f"                cpu: 8\n                {GPU}: {gpus}\n"
        for name, gpus in ({"lab": 1, "team": 2, "zoo": 3} | limits).items()
    )
    return f"{head}        queues:\n{''.join(leaves)}"


def stored(cluster):
    return cluster.get("ConfigMap", "muster-config", HOME)["data"]["queues.yaml"]


def store(cluster, text):
    cluster.patch("ConfigMap", "muster-config", {"data": {"queues.yaml": text}}, HOME)


def apply(ui):
    ui.button("Apply").click()
    ui.confirm("Apply")


def wait_stored(ui, cluster, text):
    """The page has taken it as its own save."""
    expect(ui.button("Revert")).to_be_disabled()
    ui.shows("The new quota is stored")
    expect(ui.page.get_by_label("Queue file")).to_have_value(text)
    expect(ui.page.locator("main .notice")).to_have_count(0)
    assert stored(cluster) == text


@pytest.fixture
def editor(cluster, muster, proxy, ui):
    metadata = {"name": "muster-config", "namespace": HOME}
    cluster.create({"kind": "ConfigMap", "metadata": metadata, "data": {"queues.yaml": queues()}})
    muster.start(flags=[f"--namespace={HOME}"], via=proxy)
    ui.page.on("dialog", lambda question: question.accept())
    ui.open_as_administrator("/quota")
    editor = ui.page.get_by_label("Queue file")
    expect(editor).to_have_value(queues())
    return editor


def test_a_draft_outlasts_a_reload_and_an_expired_token(cluster, editor, ui):
    def expire(route):
        if route.request.method == "PUT":
            route.continue_(headers=route.request.headers | {"x-muster-token": "expired"})
        else:
            route.continue_()

    editor.fill(queues(team=5))
    ui.page.reload()
    expect(editor).to_have_value(queues(team=5))

    ui.page.route(FILE_ROUTE, expire)
    apply(ui)
    expect(ui.page.get_by_label("Token")).to_be_visible()
    assert stored(cluster) == queues()
    ui.page.unroute(FILE_ROUTE)
    ui.sign_in(cluster.sandbox.layout.pki.admin_token())
    wait_stored(ui, cluster, queues(team=5))


def test_a_save_is_reported_as_it_went(cluster, proxy, api, editor, ui):
    # The API server's reply is lost.
    lost = proxy.lose_reply(WRITES, times=1)
    edit = {"text": queues(team=4), "version": api.get("queue-file")["version"]}
    version = api.call("PUT", "queue-file", edit)["version"]
    assert (lost.hits, stored(cluster)) == (1, edit["text"])
    assert api.call("PUT", "queue-file", edit)["version"] == version
    expect(editor).to_have_value(edit["text"])

    # No try is confirmed. This status is the one that muster does not spend 25 s retrying.
    failing = proxy.fail(WRITES, 401)
    assert api.refusal("PUT", "queue-file", {"text": queues(), "version": version})[0] == 504
    failing.lift()

    # It is slow, and the editing goes on.
    held = proxy.hold(WRITES)
    editor.fill(queues(team=5))
    apply(ui)
    expect(ui.page.get_by_role("dialog").get_by_role("button", name="Apply")).to_be_disabled()
    ui.confirm("Close")
    ui.shows("Storing the file")
    editor.fill(queues(team=6))
    held.lift()
    ui.shows("The new quota is stored")
    expect(editor).to_have_value(queues(team=6))
    assert stored(cluster) == queues(team=5)

    # The browser's connection is cut, and the request arrives only later.
    sent = []

    def cut(route):
        if route.request.method == "PUT":
            sent.append(route.request.post_data_json)
            route.abort()
        else:
            route.continue_()

    ui.page.route(FILE_ROUTE, cut)
    apply(ui)
    ui.shows("The new quota is not known to be stored")
    assert stored(cluster) == queues(team=5)
    api.call("PUT", "queue-file", sent[0])
    wait_stored(ui, cluster, queues(team=6))


def test_another_persons_edit_is_kept_even_if_it_is_invalid(cluster, api, editor, ui):
    editor.fill(queues(team=5))
    ui.button("Apply").click()
    theirs = queues(lab=7, zoo="many")
    store(cluster, theirs)
    ui.confirm("Apply")
    expect(ui.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("somebody else")
    ui.confirm("Cancel")
    assert eventually(lambda: api.get("queue-file").get("storedText")) == theirs

    their_edit = ui.page.locator("main .diff").first
    expect(their_edit.locator("del")).to_have_text([f"- {GPU}: 1", f"- {GPU}: 3"])
    expect(their_edit.locator("ins")).to_have_text([f"+ {GPU}: 7", f"+ {GPU}: many"])
    expect(their_edit.get_by_text("name: lab")).to_have_attribute("data-line", "7")
    assert ui.cut_off() == []
    ui.button("Keep both edits").click()
    expect(editor).to_have_value(queues(lab=7, team=5, zoo="many"))
    ui.shows("Go to line 21")
    expect(ui.button("Apply")).to_be_disabled()
    editor.fill(queues(lab=7, team=5, zoo=9))
    apply(ui)
    wait_stored(ui, cluster, queues(lab=7, team=5, zoo=9))

    editor.fill(queues(lab=7, team=6, zoo=9))
    store(cluster, queues(lab=7, team=4, zoo=9))
    ui.button("Merge by hand").click()
    both = f"<<<<<<< yours\n{' ' * 16}{GPU}: 6\n=======\n{' ' * 16}{GPU}: 4\n>>>>>>> theirs\n"
    assert both in editor.input_value()
    ui.shows("Not valid")
    ui.button("Revert").click()
    expect(editor).to_have_value(stored(cluster))

    store(cluster, "partitions: 5")
    expect(editor).to_have_value("partitions: 5")
    ui.button("Go back to the version in force").click()
    apply(ui)
    wait_stored(ui, cluster, queues(lab=7, team=4, zoo=9))
    assert ui.page.evaluate(MERGE_AT_RANDOM) == []
