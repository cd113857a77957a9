"""The command line of each process in a sandbox."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from sandbox import devices
from sandbox.errors import SandboxError
from sandbox.layout import DEPLOY, PACKAGE, Layout, Settings
from sandbox.programs import minor_version

# In the order in which they start.
COMPONENTS = (
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "default-scheduler",
    "kubelets",
    "muster",
    "kube-scheduler",
)
OPTIONAL = COMPONENTS[2:]
PORTS = (*COMPONENTS, "etcd-peer", "extender", "webhook")
# Stand-in kubelets judge their own nodes, attach no volumes and keep no caches.
_NOT_FOR_STAND_INS = (
    ",-node-lifecycle-controller,-persistentvolume-attach-detach-controller,-ttl-controller"
)

# The parts of dynamic resource allocation that begin as alpha, and the release that brings each.
_DRA_GATES = {
    "DRAExtendedResource": 34,
    "DRADeviceTaints": 34,
    "DRAPartitionableDevices": 34,
    "DRAConsumableCapacity": 34,
    "DRADeviceTaintRules": 35,
}
_DRA_STABLE_MINOR = 38
# DeviceTaintRules are in these, and many published manifests.
_DRA_VERSIONS = ("v1alpha3", "v1beta1", "v1beta2")


def command(name: str, layout: Layout, settings: Settings) -> list[str]:
    builders = {
        "etcd": _etcd,
        "kube-apiserver": _apiserver,
        "kube-controller-manager": _controller_manager,
        "default-scheduler": _default_scheduler,
        "kubelets": _kubelets,
        "muster": _muster,
        "kube-scheduler": _muster_scheduler,
    }
    return builders[name](layout, settings) + settings.flags.get(name, [])


def _etcd(layout: Layout, settings: Settings) -> list[str]:
    client, peer = (f"https://127.0.0.1:{settings.ports[name]}" for name in ("etcd", "etcd-peer"))
    words = [
        settings.programs["etcd"],
        f"--data-dir={layout.state / 'etcd'}",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--unsafe-no-fsync",
    ]
    # Other users of the machine can reach loopback too.
    for side in ("--", "--peer-"):
        words += [
            f"{side}client-cert-auth",
            f"{side}trusted-ca-file={layout.pki.certificate('ca')}",
            f"{side}cert-file={layout.pki.certificate('server')}",
            f"{side}key-file={layout.pki.key('server')}",
        ]
    return words


def _serving(name: str, layout: Layout, settings: Settings) -> list[str]:
    return [
        "--bind-address=127.0.0.1",
        f"--secure-port={settings.ports[name]}",
        f"--tls-cert-file={layout.pki.certificate('server')}",
        f"--tls-private-key-file={layout.pki.key('server')}",
    ]


def _has_early_dra(settings: Settings) -> bool:
    return devices.FIRST_MINOR <= settings.minor < _DRA_STABLE_MINOR


def _dra_gates(settings: Settings) -> list[str]:
    gates = ",".join(
        f"{gate}=true" for gate, since in _DRA_GATES.items() if since <= settings.minor
    )
    return [f"--feature-gates={gates}"] if _has_early_dra(settings) else []


def _dra_versions(settings: Settings) -> list[str]:
    versions = ",".join(f"resource.k8s.io/{version}=true" for version in _DRA_VERSIONS)
    return [f"--runtime-config={versions}"] if _has_early_dra(settings) else []


def _apiserver(layout: Layout, settings: Settings) -> list[str]:
    pki = layout.pki
    return [
        settings.programs["kube-apiserver"],
        *_serving("kube-apiserver", layout, settings),
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--etcd-servers=https://127.0.0.1:{settings.ports['etcd']}",
        f"--etcd-cafile={pki.certificate('ca')}",
        f"--etcd-certfile={pki.certificate('admin')}",
        f"--etcd-keyfile={pki.key('admin')}",
        f"--client-ca-file={pki.certificate('ca')}",
        f"--token-auth-file={pki.token_file}",
        "--authorization-mode=Node,RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={pki.key('service-accounts')}",
        f"--service-account-signing-key-file={pki.key('service-accounts')}",
        "--kubelet-preferred-address-types=InternalIP",
        f"--kubelet-certificate-authority={pki.certificate('ca')}",
        f"--kubelet-client-certificate={pki.certificate('admin')}",
        f"--kubelet-client-key={pki.key('admin')}",
        "--allow-privileged",
        *_dra_gates(settings),
        *_dra_versions(settings),
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        # It taints new nodes as not ready, and only the node lifecycle controller lifts that.
        *([] if settings.real_nodes else ["--disable-admission-plugins=TaintNodesByCondition"]),
        *(_for_real_pods(layout) if settings.real_pods else []),
    ]


def _for_real_pods(layout: Layout) -> list[str]:
    # Passes `kubectl exec` on as the WebSocket that it is. The stand-in kubelets speak no SPDY.
    gates = ["--feature-gates=TranslateStreamCloseWebsocketRequests=false"]
    if not layout.tunnel:
        return gates
    transport = {"uds": {"udsName": str(layout.tunnel)}}
    connection = {"proxyProtocol": "HTTPConnect", "transport": transport}
    config = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
    file = layout.state / "egress.json"
    file.write_text(json.dumps(config))
    # There is no kube-proxy, so the API server must find a Service's pods itself.
    return [*gates, f"--egress-selector-config-file={file}", "--enable-aggregator-routing"]


def _controller_manager(layout: Layout, settings: Settings) -> list[str]:
    program = settings.programs["kube-controller-manager"]
    return [
        program,
        *_serving("kube-controller-manager", layout, settings),
        # It may be older than the API server, and refuses gates that it does not know.
        *_dra_gates(replace(settings, minor=minor_version(Path(program)))),
        f"--kubeconfig={layout.kubeconfig}",
        "--leader-elect=false",
        f"--controllers=*{'' if settings.real_nodes else _NOT_FOR_STAND_INS}",
        f"--root-ca-file={layout.pki.certificate('ca')}",
        f"--service-account-private-key-file={layout.pki.key('service-accounts')}",
        f"--flex-volume-plugin-dir={layout.state / 'volume-plugins'}",
        # The binder retries a write that met a conflict only this often; the default is 15 s.
        "--pvclaimbinder-sync-period=1s",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ]


def _default_scheduler(layout: Layout, settings: Settings) -> list[str]:
    return [
        settings.programs["kube-scheduler"],
        *_serving("default-scheduler", layout, settings),
        *_dra_gates(settings),
        f"--kubeconfig={layout.kubeconfig}",
        "--leader-elect=false",
    ]


def _kubelets(layout: Layout, _settings: Settings) -> list[str]:
    return [sys.executable, "-u", str(PACKAGE), "kubelets", "--dir", str(layout.directory)]


def _muster(layout: Layout, settings: Settings) -> list[str]:
    if settings.members:
        return [
            settings.programs["muster"],
            "fleet",
            *("--kubeconfig", str(layout.kubeconfig_of("muster-fleet"))),
            *("--listen", f"127.0.0.1:{settings.ports['muster']}"),
        ]
    webhook = ["--webhook-listen", f"127.0.0.1:{settings.ports['webhook']}"]
    return [
        settings.programs["muster"],
        "serve",
        *("--kubeconfig", str(layout.kubeconfig_of("muster"))),
        *("--listen", f"127.0.0.1:{settings.ports['muster']}"),
        *("--extender-listen", f"127.0.0.1:{settings.ports['extender']}"),
        *([] if "--observe" in settings.muster_arguments else webhook),
        *settings.muster_arguments,
    ]


def _muster_scheduler(layout: Layout, settings: Settings) -> list[str]:
    return [
        settings.programs["kube-scheduler"],
        *_serving("kube-scheduler", layout, settings),
        *_dra_gates(settings),
        f"--config={_write_scheduler_config(layout, settings)}",
        # It is the only one, and after a kill would have to outwait its own Lease.
        "--leader-elect=false",
    ]


def _write_scheduler_config(layout: Layout, settings: Settings) -> Path:
    """The shipped configuration, with this sandbox's credentials and port."""
    source = DEPLOY / "kube-scheduler.yaml"
    kubeconfig = json.dumps(str(layout.kubeconfig_of("muster-scheduler")), ensure_ascii=False)
    text = source.read_text()
    for old, new in (
        ("127.0.0.1:8888", f"127.0.0.1:{settings.ports['extender']}"),
        ('kubeconfig: ""', f"kubeconfig: {kubeconfig}"),
    ):
        if old not in text:
            raise SandboxError(f"{source} no longer holds {old}")
        text = text.replace(old, new)
    target = layout.state / source.name
    target.write_text(text)
    return target
