"""The network between the control plane and the machines."""

import os
import socket
from contextlib import contextmanager

from harness.node.disk import run
from sandbox.pki import API_ADDRESS
from sandbox.real.dns import NameServer
from sandbox.real.launch import call
from sandbox.real.network import relay_api

CLONE_NEWNET = 0x40000000
GATEWAY = "192.168.77.1"
REGISTRY_PORT = 5000
SERVICES = "10.96.0.0/16"


def ip(*lines):
    run("ip", "-batch", "-", input="".join(f"{line}\n" for line in lines))


@contextmanager
def private_network():
    """Moves this thread, and all that it starts from now on, into a new network namespace."""
    outer = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    call("unshare", CLONE_NEWNET)
    try:
        ip("link set lo up", f"address add {API_ADDRESS}/32 dev lo")
        ip("link add nodes type bridge", f"address add {GATEWAY}/24 dev nodes", "link set nodes up")
        run("sysctl", "net.ipv4.ip_forward=1")
        yield
    finally:
        call("setns", outer, CLONE_NEWNET)
        os.close(outer)


def serve_machines(sandbox):
    """Gives kubelets and pods the API server at its usual address, and cluster DNS."""
    for address in (API_ADDRESS, GATEWAY):
        relay_api(socket.create_server((address, 443)), sandbox.settings.ports["kube-apiserver"])
    labels = {"kubernetes.io/service-name": "kubernetes"}
    endpoints = {
        "metadata": {"name": "kubernetes", "labels": labels},
        "addressType": "IPv4",
        "endpoints": [{"addresses": [GATEWAY]}],
        "ports": [{"name": "https", "port": 443}],
    }
    sandbox.api.post("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", endpoints)
    dns = socket.socket(type=socket.SOCK_DGRAM)
    dns.bind((GATEWAY, 53))
    NameServer(sandbox.api, dns)


@contextmanager
def firewall(*open_ports):
    """Drops the control plane's connections to the machines, but for those to `open_ports` of a
    node, a pod or a Service."""
    ports = ", ".join(map(str, open_ports))
    rules = f"""table ip firewall {{ chain out {{
        type filter hook output priority 0;
        oifname "nodes" tcp flags syn tcp dport != {{ {ports} }} drop
    }}; }}"""
    run("nft", "--file=-", input=rules)
    try:
        yield
    finally:
        run("nft", "delete table ip firewall")
