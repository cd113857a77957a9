"""A sandbox's own certificate authority, and kubeconfig files that trust it."""

import base64
import json
import os
import secrets
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sandbox.errors import SandboxError

# The `kubernetes` Service, as real pods reach it.
API_ADDRESS = "10.96.0.1"

_EXTENSIONS = f"""\
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[member]
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth, clientAuth
authorityKeyIdentifier = keyid
subjectAltName = DNS:localhost, IP:{API_ADDRESS}, DNS:kubernetes.default.svc, IP:{{address}}
"""


@dataclass(frozen=True)
class Pki:
    """`server` is every component's serving certificate, and `admin` may do anything."""

    directory: Path

    def certificate(self, name: str) -> Path:
        return self.directory / f"{name}.crt"

    def key(self, name: str) -> Path:
        return self.directory / f"{name}.key"

    @property
    def token_file(self) -> Path:
        return self.directory / "tokens.csv"

    def admin_token(self) -> str:
        """For muster's API and UI, which cannot be shown a client certificate."""
        return self.token_file.read_text().partition(",")[0]

    def create(self) -> None:
        self.directory.mkdir()
        self.token_file.write_text(f"{secrets.token_hex(16)},admin,admin,system:masters\n")
        (self.directory / "openssl.cnf").write_text(_EXTENSIONS)
        self._make_key("service-accounts")
        self._make_key("ca")
        self._openssl(
            "req -config openssl.cnf -x509 -extensions authority -days 3650"
            " -subj /CN=muster-sandbox -key ca.key -out ca.crt"
        )
        self.issue("server", "/CN=localhost")
        self.issue("admin", "/O=system:masters/CN=admin")

    def issue(self, name: str, subject: str, address: str = "127.0.0.1") -> None:
        """Makes the key `name`, and a certificate for a client and for a server at `address`."""
        self._make_key(name)
        (self.directory / "openssl.cnf").write_text(_EXTENSIONS.format(address=address))
        self._openssl(f"req -config openssl.cnf -new -subj {subject} -key {name}.key -out request")
        self._openssl(
            f"x509 -req -in request -CA ca.crt -CAkey ca.key -set_serial {secrets.randbits(63)}"
            f" -extfile openssl.cnf -extensions member -days 3650 -out {name}.crt"
        )

    def _make_key(self, name: str) -> None:
        self._openssl(f"ecparam -genkey -name prime256v1 -noout -out {name}.key")

    def _openssl(self, arguments: str) -> None:
        try:
            command = ["openssl", *arguments.split()]
            subprocess.run(command, cwd=self.directory, capture_output=True, text=True, check=True)
        except FileNotFoundError as error:
            raise SandboxError("the openssl program is needed, but is not on PATH") from error
        except subprocess.CalledProcessError as error:
            raise SandboxError(f"openssl {arguments}: {error.stderr.strip()}") from error

    def client_tls(self) -> ssl.SSLContext:
        return self._tls(ssl.PROTOCOL_TLS_CLIENT, "admin")

    def anonymous_tls(self) -> ssl.SSLContext:
        """For a client that shows no certificate."""
        return ssl.create_default_context(cafile=self.certificate("ca"))

    def server_tls(self) -> ssl.SSLContext:
        """Accepts only clients with a certificate from this authority."""
        return self._tls(ssl.PROTOCOL_TLS_SERVER, "server")

    def _tls(self, protocol: int, name: str) -> ssl.SSLContext:
        context = ssl.SSLContext(protocol)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(self.certificate("ca"))
        context.load_cert_chain(self.certificate(name), self.key(name))
        return context

    def write_kubeconfig(self, path: Path, ports: dict[str, int], token: str | None = None) -> None:
        """For the holder of `token`, or else for the administrator."""
        muster = {"server": f"http://127.0.0.1:{ports['muster']}"}
        name = "muster-sandbox"
        cluster = {
            "server": f"https://127.0.0.1:{ports['kube-apiserver']}",
            "certificate-authority-data": _base64(self.certificate("ca")),
            "extensions": [{"name": "muster", "extension": muster}],
        }
        admin = {
            "client-certificate-data": _base64(self.certificate("admin")),
            "client-key-data": _base64(self.key("admin")),
            "token": self.admin_token(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token} if token else admin}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            json.dump(config, file, indent=2)


def _base64(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()
