"""Trying a job and submitting it give the same verdict, for the same user."""

from contextlib import nullcontext, suppress

import pytest
import yaml

from harness import GPU, eventually, queue_file, run_muster, tfjob
from harness.tenants import Tenant, user_limit
from harness.workloads import batch_job, wait_bound
from sandbox.api import ApiError

OWNER = {"resources": {"guaranteed": {GPU: 3}}, "properties": {"preemption.delay": "0s"}}
RESERVES = {"properties": {"reservation.delay": "0s"}}
KUEUE = {"kueue.x-k8s.io/queue-name": "local"}


class User(Tenant):
    """A service account with the role `edit` in the test's namespace."""

    def __init__(self, cluster, api):
        cluster.create({"kind": "ServiceAccount", "metadata": {"name": "ada"}})
        super().__init__(cluster, f"system:serviceaccount:{cluster.namespace}:ada")
        self.muster = api.with_token(cluster.kubectl("create", "token", "ada").strip())

    def ask(self, manifest):
        return self.muster.send("POST", f"what-if?namespace={self._cluster.namespace}", manifest)

    def tried(self, manifest):
        return verdict_of(self.ask(manifest))


def verdict_of(answer):
    if answer.status == 422:
        return "Fails" if "would fail at once" in answer.text else "Refused"
    return answer.json().get("reason") or answer.json()["outlook"]


def queues_for(user, namespace):
    everyone = {"submitacl": "*"}
    file = queue_file(
        open=everyone,
        others={"submitacl": "bob"},
        group={"submitacl": f" system:serviceaccounts:{namespace}"},
        rationed=everyone | {"limits": [user_limit(1, [user])]},
        small=everyone | {"resources": {"max": {GPU: 1}}},
        brief=everyone | {"properties": {"runtime.max": "1h"}},
        spent=everyone | {"properties": {"budget.gpu-hours": "0"}},
        held=everyone | {"properties": {"admission": "hold"}},
        fallback=everyone,
    )
    (partition,) = file["partitions"]
    partition["queues"][0]["submitacl"] = ""
    by_default = {"name": "fixed", "value": "root.fallback"}
    partition["placementrules"] = [{"name": "provided"}, by_default]
    return file


def tf(name, queue="root.open", suspend=False, **options):
    return tfjob(name, queue=queue, run_policy={"suspend": suspend}, **options)


def batch(name, queue="root.open", suspend=False, spec=None, **options):
    manifest = batch_job(name, queue=queue, spec={"suspend": suspend}, **options)
    manifest["spec"]["template"]["spec"] |= spec or {}
    return manifest


def with_metadata(manifest, **maps):
    for key, entries in maps.items():
        manifest["metadata"][key] |= entries
    return manifest


def cases(make):
    """Each manifest, with its verdict and its queue."""
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}

    def annotated(name, key, value, queue="root.open"):
        return with_metadata(make(name, queue), annotations={f"muster/{key}": value})

    # A TFJob's CRD keeps any field.
    unknown_field = batch("unknown-field")
    unknown_field["spec"]["paralellism"] = 2
    return [
        (make("plain"), "Starts", "open"),
        (make("acl", "root.others"), "Starts", "fallback"),
        (make("group", "root.group"), "Starts", "group"),
        (make("user-limit", "root.rationed", gpus=2), "UserLimit", "rationed"),
        (make("too-large", "root.small", gpus=2), "ExceedsQueue", "small"),
        (make("budget", "root.spent", gpus=1), "OverBudget", "spent"),
        (make("held", "root.held"), "QueueHeld", "held"),
        (annotated("too-long", "expected-runtime", "2h", "root.brief"), "ExceedsQueue", "brief"),
        (annotated("after", "after", "tfjob/absent"), "Dependency", "open"),
        (annotated("later", "start-after", "2999-01-01T00:00:00Z"), "NotBefore", "open"),
        (
            make("limit-range", container={"resources": {"limits": {"cpu": "3"}}}),
            "NotReady",
            "open",
        ),
        # Its request is above the LimitRange's default limit, so its pods are invalid.
        (make("default-limit", cpu=3), *(("Fails", None) if make is tf else ("NotReady", "open"))),
        (make("resource-quota", gpus=3), "ResourceQuota", "open"),
        (make("claim", spec={"volumes": [volume]}), "NotReady", "open"),
        (make("account", spec={"serviceAccountName": "absent"}), "NotReady", "open"),
        (make("class", spec={"priorityClassName": "absent"}), "NotReady", "open"),
        (make("suspended", suspend=True), "Suspended", None),
        (with_metadata(make("handshake", suspend=True), labels=KUEUE), "Starts", "open"),
        (annotated("invalid", "evictable", "perhaps"), "Refused", None),
        (make("Bad_Name"), "Refused", None),
        (with_metadata(make("bad-label"), labels={"team": "a b"}), "Refused", None),
        (unknown_field, "Refused", None),
    ]


def outcome(job):
    """The verdict on a job that has been submitted, and its queue if it has joined one."""
    verdicts = {"Running": "Starts", "Suspended": "Suspended", "Failed": "Fails"}
    queue = None if job["state"] in ("Suspended", "Failed") else job.get("queue")
    return verdicts.get(job["state"], job.get("reason")), queue


def test_trying_agrees_with_submitting(cluster, api, admission):
    cluster.add_node("a", gpus=4, cpu=8)
    limits = [{"type": "Container", "max": {"cpu": "2"}, "defaultRequest": {"cpu": "10m"}}]
    cluster.create({"kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": limits}})
    cluster.add_quota("gpus", {f"requests.{GPU}": "2"})
    user = User(cluster, api)
    admission.start(queues_for(user.name, cluster.namespace))
    # A stamp is believed from the second after the policy was made.
    eventually(lambda: user.tried(tf("x", "root.rationed", gpus=2)) == "UserLimit")

    expected = {}
    for make in (tf, batch):
        for manifest, verdict, leaf in cases(make):
            name = manifest["metadata"]["name"] = f"{make.__name__}-{manifest['metadata']['name']}"
            answer = user.ask(manifest)
            assert verdict_of(answer) == verdict, (name, answer.text)
            assert not leaf or answer.json()["queue"] == f"root.{leaf}", name
            path = f"{cluster.path(manifest['kind'])}?fieldValidation=Strict"
            with pytest.raises(ApiError) if verdict == "Refused" else nullcontext():
                user.api.post(path, manifest)
                expected[name] = (verdict, leaf and f"root.{leaf}")

    def outcomes():
        return {job["name"]: outcome(job) for job in api.get("jobs")["items"]}

    with suppress(pytest.fail.Exception):
        eventually(lambda: outcomes() == expected)
    assert outcomes() == expected

    # With no queue label, a Job's GPU pods are routed one by one.
    loose = batch("loose", None, gpus=1)
    answer = user.ask(loose).json()
    assert (answer["outlook"], answer["queue"]) == ("Starts", "root.fallback")
    assert "one by one" in answer["warnings"][0]
    user.create(loose)
    (pod,) = wait_bound(cluster, 1, "job-name=loose")
    eventually(lambda: outcomes().get(pod) == ("Starts", "root.fallback"))

    (detour,) = user.ask(tf("x", "root.others")).json()["warnings"]
    assert "root.fallback" in detour
    (taken,) = user.ask(tf("tf-plain")).json()["warnings"]
    assert "already exists" in taken

    cluster.add_quota("jobs", {"count/jobs.batch": "0"})
    eventually(lambda: "exceeded quota" in user.ask(batch("one-more")).text)
    cluster.delete("ResourceQuota", "jobs")


def test_try_goes_by_the_cluster_as_it_is_now(cluster, muster, api):
    cluster.add_node("a")
    user = User(cluster, api)
    namespace = cluster.add_namespace(f"{cluster.namespace}-unmanaged")
    cluster.patch("Namespace", namespace, {"metadata": {"labels": {"muster/managed": "false"}}})
    muster.start()

    manifest = tfjob("job", spec={"serviceAccountName": "trainer"})
    probe = manifest["spec"]["tfReplicaSpecs"]["Worker"]["template"] | {"metadata": {"name": "p"}}

    def pods_are_accepted():
        try:
            return bool(cluster.api.post(f"{cluster.path('Pod')}?dryRun=All", probe))
        except ApiError:
            return False

    assert user.tried(manifest) == "NotReady"
    cluster.create({"kind": "ServiceAccount", "metadata": {"name": "trainer"}})
    eventually(pods_are_accepted)
    assert user.tried(manifest) == "Starts"
    cluster.delete("ServiceAccount", "trainer")
    eventually(lambda: not pods_are_accepted())
    assert user.tried(manifest) == "NotReady"

    elsewhere = tfjob("job", run_policy={"managedBy": "kueue.x-k8s.io/multikueue"})
    for where, body, cause in [
        (namespace, tfjob("job"), "does not manage"),
        ("absent", tfjob("job"), '"absent" not found'),
        (cluster.namespace, elsewhere, "managedBy"),
    ]:
        status, message = api.refusal("POST", f"what-if?namespace={where}", body)
        assert (status, cause in message) == (422, True), message

    result = run_muster(
        "try",
        "-f-",
        f"--kubeconfig={cluster.kubeconfig}",
        input=yaml.safe_dump(with_metadata(tf("x", suspend=True), labels={"muster/qeue": "a"})),
    )
    assert (result.returncode, "would stay suspended" in result.stdout) == (3, True), result
    assert "did you mean the label muster/queue?" in result.stderr


def test_a_user_is_told_only_of_jobs_that_they_may_list(cluster, muster, api):
    cluster.add_node("a", gpus=3)
    other = cluster.add_namespace(f"{cluster.namespace}-other")
    user = User(cluster, api)
    # This is 127.0.0.1, which muster does not take for loopback, so it asks who is reading.
    muster.start(queue_file(owner=OWNER, guest=RESERVES), host="127.1")
    secret = tfjob("secret", gpus=1, queue="root.guest")
    secret["metadata"]["namespace"] = other
    for manifest in (secret, tfjob("mine", gpus=1, queue="root.guest")):
        api.job(cluster.submit(manifest), state="Running")

    reclaims = tfjob("x", 3, gpus=1, queue="root.owner")
    answer = user.ask(reclaims)
    assert [job["name"] for job in answer.json()["victims"]] == ["mine"]
    assert (answer.json()["hiddenVictims"], "secret" in answer.text) == (1, False)
    assert len(api.call("POST", "what-if", reclaims)["victims"]) == 2

    waiting = cluster.submit(tfjob("waiting", 3, gpus=1, queue="root.guest"))
    assert api.job(waiting, reason="Shortage")["inTheWay"]["hidden"] == 0
    in_the_way = user.muster.job(waiting)["inTheWay"]
    assert (in_the_way["total"], in_the_way["hidden"]) == (2, 1)
    assert [job["name"] for job in in_the_way["items"]] == ["mine"]

    waiting.delete()
    large = tfjob("secret-large", 3, gpus=1, queue="root.guest")
    large["metadata"]["namespace"] = other
    api.job(cluster.submit(large), reason="Shortage")
    small = tfjob("x", gpus=1, queue="root.guest")
    eventually(lambda: "secret-large" in api.call("POST", "what-if", small)["message"])
    answer = user.ask(small)
    assert (verdict_of(answer), "secret" in answer.text) == ("Reserved", False)
