"""Where a sandbox keeps things, and what it remembers between commands."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sandbox.api import Api
from sandbox.errors import SandboxError
from sandbox.pki import Pki

PACKAGE = Path(__file__).resolve().parent
DEPLOY = PACKAGE.parent
SOCKET_PATH_BYTES = 108


@dataclass
class Settings:
    """All that is needed to start any component again."""

    programs: dict[str, str] = field(default_factory=dict)
    minor: int = 0  # of Kubernetes' version
    ports: dict[str, int] = field(default_factory=dict)
    without: list[str] = field(default_factory=list)
    muster_arguments: list[str] = field(default_factory=list)
    flags: dict[str, list[str]] = field(default_factory=dict)  # further ones, by component
    real_pods: bool = False
    real_nodes: bool = False
    images: dict[str, str] = field(default_factory=dict)
    members: list[str] = field(default_factory=list)  # only a fleet's hub has any


class Layout:
    """The files under a sandbox's directory. Nothing else there is touched."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.kubeconfig = self.directory / "kubeconfig"
        self.settings_file = self.directory / "sandbox.json"
        self.logs = self.directory / "logs"
        self.bin = self.directory / "bin"
        self.state = self.directory / "state"
        self.pki = Pki(self.state / "pki")
        tunnel = self.state / "pods.sock"
        # With real pods, the API server's way to them. A socket's path cannot be long.
        self.tunnel = tunnel if len(bytes(tunnel)) < SOCKET_PATH_BYTES else None

    def kubeconfig_of(self, account: str) -> Path:
        return self.state / f"{account}.kubeconfig"

    def save(self, settings: Settings) -> None:
        self.settings_file.write_text(json.dumps(asdict(settings), indent=2) + "\n")

    def load(self) -> Settings:
        try:
            return Settings(**json.loads(self.settings_file.read_text()))
        except FileNotFoundError:
            raise SandboxError(f"there is no sandbox in {self.directory}") from None
        except (ValueError, TypeError) as error:
            raise SandboxError(f"{self.settings_file} is not a sandbox's file: {error}") from error

    def api(self, port: int) -> Api:
        return Api(port, self.pki.client_tls())
