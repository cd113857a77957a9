"""One machine under QEMU, and what can befall it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from harness.node.disk import make_file_system
from harness.node.network import GATEWAY, REGISTRY_PORT, ip
from harness.waiting import eventually
from sandbox.nodes import GPU
from sandbox.pki import API_ADDRESS

BOOT_SECONDS = 600
SHUTDOWN_SECONDS = 40
# Emulation makes other clocks dear, and translates a program anew at each address that it gets.
_FOR_SPEED = "tsc=reliable clocksource=tsc norandmaps mitigations=off init_on_alloc=0 audit=0"


def _for_a_busy_host():
    """A guest that is preempted as it measures its clock can find it ten times too fast."""
    megahertz = float(re.search(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[1])
    return f"tsc_early_khz={megahertz * 1000:.0f} systemd.default_timeout_start_sec={BOOT_SECONDS}"


class Machine:
    """It has the Node `name`. Its disk forgets all at the end, but nothing at a reboot."""

    def __init__(self, sandbox, system, name, number, *, gpus=0):
        self.name = name
        self.address = f"{GATEWAY.rpartition('.')[0]}.{10 + number}"
        self.console = sandbox.layout.logs / f"node-{name}.log"
        self._sandbox = sandbox
        self._gpus = gpus
        self._pods = f"10.244.{number}.0/24"
        self._boots = 0
        tap = self._tap = f"tap{number}"
        ip(f"tuntap add {tap} mode tap", f"link set {tap} master nodes up")
        ip(f"route add {self._pods} via {self.address}")
        kernel = f"root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 systemd.hostname={name}"
        command = f"""
            setpriv --pdeathsig=KILL qemu-system-x86_64 -accel tcg -cpu qemu64 -smp 1 -m 3G
            -nodefaults -display none -no-shutdown -monitor stdio -serial file:{self.console}
            -kernel {system}/vmlinuz -initrd {system}/initrd.img -device virtio-rng-pci
            -drive file={system}/root.img,format=raw,if=virtio,snapshot=on
            -drive file={self._make_settings_disk()},format=raw,if=virtio,readonly=on
            -netdev tap,id=net,ifname={tap},script=no,downscript=no
            -device virtio-net-pci,netdev=net,mac=52:54:00:00:00:{number:02x}
        """
        self._qemu = subprocess.Popen(
            [*command.split(), "-append", f"{kernel} {_FOR_SPEED} {_for_a_busy_host()}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            text=True,
        )

    def close(self):
        self._qemu.kill()
        self._qemu.communicate()

    def wait_ready(self):
        """Then gives it its GPUs, which a kubelet forgets when it starts."""
        path = f"/api/v1/nodes/{self.name}"

        def is_ready():
            node = self._sandbox.api.find(path) or {"status": {}, "spec": {}}
            ready = [c for c in node["status"].get("conditions", []) if c["type"] == "Ready"]
            tainted = "node.kubernetes.io/" in str(node["spec"].get("taints"))
            return ready and ready[0]["status"] == "True" and not tainted

        def has_gpus():
            status = self._sandbox.api.get(path)["status"]
            if status["capacity"].get(GPU) != str(self._gpus):
                patch = {"status": {"capacity": {GPU: str(self._gpus)}}}
                self._sandbox.api.patch(f"{path}/status", patch)
            return status["allocatable"].get(GPU) == str(self._gpus)

        eventually(is_ready, f"{self.name} to be ready; see {self.console}", BOOT_SECONDS)
        if self._gpus:
            eventually(has_gpus)

    def shut_down(self):
        """Presses the power button, as a cloud does when it reclaims a spot machine."""
        self._tell("system_powerdown")
        self._boots += 1

    def boot(self):
        """After shut_down()."""
        eventually(
            lambda: self.console.read_bytes().count(b"reboot: Power down") == self._boots,
            f"{self.name} to power down",
            BOOT_SECONDS,
        )
        self._tell("system_reset")
        self._tell("cont")
        self.wait_ready()

    def disconnect(self):
        ip(f"link set {self._tap} down")

    def reconnect(self):
        ip(f"link set {self._tap} up")
        self.wait_ready()

    def _tell(self, command):
        self._qemu.stdin.write(f"{command}\n")
        self._qemu.stdin.flush()

    def _make_settings_disk(self):
        """All that the machine finds in /etc/kubernetes."""
        folder = self._sandbox.layout.state / f"node-{self.name}"
        mirror = f'[host."http://{GATEWAY}:{REGISTRY_PORT}"]\n'
        network = ["link set eth0 up", f"address add {self.address}/24 dev eth0"]
        network.append(f"route add default via {GATEWAY}")
        files = {
            "network": "\n".join(network) + "\n",
            "kubelet.yaml": yaml.safe_dump(self._kubelet_config()),
            "cni/pods.conflist": json.dumps(self._cni_config()),
            "registries/_default/hosts.toml": mirror,
        }
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self._add_credentials(folder, "kubelet", f"/O=system:nodes/CN=system:node:{self.name}")
        self._add_credentials(folder, "kube-proxy", "/CN=system:kube-proxy")
        make_file_system(folder, folder.with_suffix(".img"), "4M")
        return folder.with_suffix(".img")

    def _add_credentials(self, folder, program, subject):
        pki, name = self._sandbox.layout.pki, f"{program}-{self.name}"
        pki.issue(name, subject, self.address)
        shutil.copy(pki.certificate("ca"), folder)
        shutil.copy(pki.certificate(name), folder / f"{program}.crt")
        shutil.copy(pki.key(name), folder / f"{program}.key")
        cluster = {"server": f"https://{API_ADDRESS}", "certificate-authority": "ca.crt"}
        user = {"client-certificate": f"{program}.crt", "client-key": f"{program}.key"}
        config = {
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
        (folder / f"{program}.kubeconfig").write_text(yaml.safe_dump(config))

    def _kubelet_config(self):
        # As in a cloud, only pods that say so run beside the GPUs.
        taints = [{"key": GPU, "effect": "NoSchedule"}] if self._gpus else []
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"x509": {"clientCAFile": "ca.crt"}},
            "tlsCertFile": "kubelet.crt",
            "tlsPrivateKeyFile": "kubelet.key",
            "cgroupDriver": "systemd",
            "clusterDNS": [GATEWAY],
            "clusterDomain": "cluster.local",
            "registerWithTaints": taints,
            "runtimeRequestTimeout": "10m",
            "shutdownGracePeriod": f"{SHUTDOWN_SECONDS}s",
        }

    def _cni_config(self):
        addresses = {"type": "host-local", "subnet": self._pods, "routes": [{"dst": "0.0.0.0/0"}]}
        bridge = {"type": "bridge", "isGateway": True, "hairpinMode": True, "ipam": addresses}
        return {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
