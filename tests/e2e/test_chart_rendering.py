"""What the chart renders without a cluster. `./run test chart` installs it."""

import subprocess

import pytest

from harness.chart import CHART, HELM_VERSIONS, Helm, helm_program
from harness.manifests import KINDS
from sandbox.layout import DEPLOY

# How Argo CD describes a cluster: no patch number, and each kind that is served.
LIKE_ARGO = ("--kube-version=1.34", "--api-versions=apps/v1/Deployment")


@pytest.fixture(params=HELM_VERSIONS)
def helm(request):
    return Helm("ml", major=request.param)


def pod_spec(objects):
    return objects["Deployment", "muster"]["spec"]["template"]["spec"]


def proxy_groups(objects):
    binding = objects.get(("RoleBinding", "muster-proxy"), {})
    return [subject["name"] for subject in binding.get("subjects", [])]


def test_the_plain_manifests_are_those_of_the_chart(monkeypatch):
    monkeypatch.setenv("PATH", str(helm_program().parent), prepend=":")
    made = subprocess.run(
        [DEPLOY / "render.sh", "/dev/stdout"], capture_output=True, text=True, check=True
    )
    assert made.stdout == (DEPLOY / "muster.yaml").read_text()


def test_the_chart_has_no_symbolic_link_for_flux_to_leave_out():
    assert [path for path in CHART.rglob("*") if path.is_symlink()] == []


def test_rendering_twice_gives_the_same_and_no_secret(helm):
    first = helm.render(*LIKE_ARGO, queues="partitions: []")
    assert helm.render(*LIKE_ARGO, queues="partitions: []") == first
    assert [name for kind, name in first if kind == "Secret"] == []
    assert ("ConfigMap", "muster-config") not in first


@pytest.mark.parametrize(
    ("version", "tag"), [("1.34", "v1.34.0"), ("1.30", "v1.30.2"), ("v1.33.5-eks-1", "v1.33.5")]
)
def test_kube_scheduler_has_a_tag_that_exists(helm, version, tag):
    image = pod_spec(helm.render(f"--kube-version={version}"))["containers"][1]["image"]
    assert image == f"registry.k8s.io/kube-scheduler:{tag}"


def test_everybody_is_bound_only_where_that_means_the_clusters_users(helm):
    on_gke = (*LIKE_ARGO, "--api-versions=networking.gke.io/v1")
    assert proxy_groups(helm.render(*LIKE_ARGO)) == ["system:authenticated"]
    assert proxy_groups(helm.render(*on_gke)) == []
    assert proxy_groups(helm.render("--kube-version=1.34")) == []
    assert proxy_groups(helm.render(*on_gke, api={"proxyGroups": ["ml"]})) == ["ml"]
    assert proxy_groups(helm.render(*LIKE_ARGO, api={"proxyGroups": []})) == []


def test_the_control_plane_needs_only_ports_that_a_private_gke_opens(helm):
    ports = pod_spec(helm.render(*LIKE_ARGO))["containers"][0]["ports"]
    assert {port["containerPort"] for port in ports} == {443, 10250}


def test_a_kind_that_is_served_keeps_its_crd(helm):
    objects = helm.render(*LIKE_ARGO, "--api-versions=kubeflow.org/v2beta1/MPIJob")
    crds = [each for (kind, _), each in objects.items() if kind == "CustomResourceDefinition"]
    assert {crd["spec"]["names"]["kind"] for crd in crds} == KINDS.keys() - {"MPIJob"}


def test_users_get_rights_to_each_kind_that_has_a_crd(helm):
    objects = helm.render(*LIKE_ARGO)
    plurals = {name.partition(".")[0] for kind, name in objects if kind.startswith("Custom")}
    for role in ("muster-view", "muster-edit"):
        assert set(objects["ClusterRole", role]["rules"][0]["resources"]) == plurals


@pytest.mark.parametrize("role", ["none", "hub"])
@pytest.mark.parametrize(("api", "scheme"), [({}, "https"), ({"plainHTTP": True}, "http")])
def test_probes_and_prometheus_speak_as_the_api_does(helm, role, api, scheme):
    values = {"api": api, "fleet": {"role": role}, "serviceMonitor": {"enabled": True}}
    objects = helm.render(*LIKE_ARGO, **values)
    muster = pod_spec(objects)["containers"][0]
    (scrape,) = objects["ServiceMonitor", "muster"]["spec"]["endpoints"]
    probes = [muster[probe]["httpGet"] for probe in ("livenessProbe", "readinessProbe")]
    assert {each["scheme"].lower() for each in (scrape, *probes)} == {scheme}
    trust = {
        "ca": {"secret": {"name": "muster-api", "key": "ca.crt"}},
        "serverName": "muster.ml.svc",
    }
    expected = (True, trust) if scheme == "https" else (False, None)
    assert ("--tls-auto" in muster["args"], scrape.get("tlsConfig")) == expected


def test_the_node_agent_is_rendered_with_its_rights_and_the_kubelets_file(helm):
    name = "muster-node-agent"

    def render(**values):
        objects = helm.render(*LIKE_ARGO, nodeAgent={"enabled": True} | values)
        return objects, objects["DaemonSet", name]["spec"]["template"]["spec"]

    assert name not in {each for _, each in helm.render(*LIKE_ARGO)}
    objects, agent = render()
    account = {"kind": "ServiceAccount", "name": agent["serviceAccountName"], "namespace": "ml"}
    assert ("ServiceAccount", account["name"]) in objects
    assert objects["ClusterRoleBinding", name]["subjects"] == [account]
    (container,) = agent["containers"]
    assert container["image"] == pod_spec(objects)["containers"][0]["image"]
    (mount,), (volume,) = container["volumeMounts"], agent["volumes"]
    assert (mount["name"], mount["mountPath"]) == (volume["name"], volume["hostPath"]["path"])

    _, agent = render(kubeletConfig="", nodeSelector={"pool": "gpu"})
    assert agent["nodeSelector"] == {"pool": "gpu"}
    assert not agent.keys() & {"affinity", "volumes"}


def test_the_autoscalers_values_become_flags(helm):
    def flags(**values):
        arguments = pod_spec(helm.render(*LIKE_ARGO, **values))["containers"][0]["args"]
        return [each for each in arguments if each.startswith(("--autoscaler", "--provisioning"))]

    queued = {"mode": "provisioning-request", "provisioningClass": "queued-provisioning.gke.io"}
    assert flags(autoscaler=queued) == [
        "--autoscaler=provisioning-request",
        "--provisioning-class=queued-provisioning.gke.io",
    ]
    assert flags(autoscaler={"mode": False}) == ["--autoscaler=off"]
    assert flags(autoscaler=queued, fleet={"role": "hub"}) == []
    with pytest.raises(AssertionError, match=r"autoscaler[./]mode"):
        flags(autoscaler={"mode": "on"})


def test_values_are_checked_and_openshift_chooses_the_user(helm):
    assert "runAsUser" in pod_spec(helm.render(*LIKE_ARGO))["securityContext"]
    on_openshift = helm.render(*LIKE_ARGO, "--api-versions=security.openshift.io/v1")
    assert "runAsUser" not in pod_spec(on_openshift)["securityContext"]
    with pytest.raises(AssertionError, match="replicaCount"):
        helm.render(*LIKE_ARGO, replicaCount=3)
    with pytest.raises(AssertionError, match="not both"):
        helm.render(*LIKE_ARGO, api={"plainHTTP": True, "tlsSecret": "mine"})
