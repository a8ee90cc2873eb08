"""The hosts of the cloud that the operator lets the tests into: the file `[mac_update] hosts`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil import inventory, userfile
from hil.drivers import open_shell
from hil.errors import ShellError
from hil.model import CommandResult, SshAccess
from hil.protocols import Process, Shell

COMMAND_TIMEOUT = 60
KEYS_IN_PAIRS = (("provider_bridge", "physical_network"), ("ovn_northbound", "ovn_southbound"))


class PrefixedShell:
    """A `Shell` that puts words such as `sudo` or `ip netns exec NAME` before each command."""

    def __init__(self, shell: Shell, prefix: Sequence[str]) -> None:
        self._shell, self._prefix = shell, tuple(prefix)

    @property
    def host_key(self) -> str | None:
        return self._shell.host_key

    def run(self, argv: Sequence[str], timeout: float, stdin: str = "") -> CommandResult:
        return self._shell.run([*self._prefix, *argv], timeout, stdin)

    def spawn(self, argv: Sequence[str]) -> Process:
        return self._shell.spawn([*self._prefix, *argv])

    def close(self) -> None:
        self._shell.close()


@dataclass
class Host:
    name: str  # as Neutron's agent list has it
    ssh: SshAccess | None = None  # None means this machine
    prefix: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    integration_bridge: str = "br-int"
    tunnel_bridge: str = "br-tun"
    provider_bridge: str | None = None
    physical_network: str | None = None
    dhcp_dir: str | None = None
    notification_log: str | None = None
    ovn_northbound: str | None = None
    ovn_southbound: str | None = None

    def __post_init__(self) -> None:
        self.shell = PrefixedShell(open_shell(self.ssh), self.prefix)

    def run(self, *argv: str, accept: Collection[int] = (0,)) -> str:
        result = self.shell.run(argv, COMMAND_TIMEOUT)
        if result.status not in accept:
            said = result.stderr.strip()
            raise ShellError(f"{argv[0]} ended with status {result.status} on {self.name}: {said}")
        return result.stdout


def load(path: str | Path) -> list[Host]:
    document = userfile.load_yaml(path, _schema())
    hosts: list[Host] = []
    for position, entry in enumerate(document.data["hosts"]):
        if any(host.name == entry["name"] for host in hosts):
            raise document.error(["hosts", position, "name"], "another host has this name")
        for pair in KEYS_IN_PAIRS:
            if len(entry.keys() & pair) == 1:
                raise document.error(["hosts", position], f"{' and '.join(pair)} go together")
        fields: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in entry.items()
        }
        if "ssh" in fields:
            fields["ssh"] = inventory.ssh_access(fields["ssh"], Path(path).absolute().parent)
        hosts.append(Host(**fields))
    return hosts


def _schema() -> dict[str, Any]:
    text, argv = {"$ref": "#/$defs/text"}, {"$ref": "#/$defs/argv"}
    fields = dict.fromkeys(Host.__dataclass_fields__, text)
    host = {
        "type": "object",
        "required": ["name"],
        "additionalProperties": False,
        "properties": {
            **fields,
            "ssh": {"$ref": "#/$defs/known_host"},
            "prefix": {"type": "array", "items": {"type": "string"}},
            "python": argv,
        },
    }
    return {
        "type": "object",
        "required": ["version", "hosts"],
        "additionalProperties": False,
        "properties": {
            "version": {"type": "integer", "const": 1},
            "hosts": {"type": "array", "minItems": 1, "items": host},
        },
        "$defs": inventory.schema()["$defs"],
    }
