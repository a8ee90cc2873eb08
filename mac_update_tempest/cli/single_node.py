"""--from-ironic NODE: one server, described by Ironic and a few flags.

It is written out as an inventory in the state folder, where `resume` and `recover` find it again.
"""

import argparse
import hashlib
import json
import os
import shlex
from pathlib import Path
from typing import Any

from hil.errors import InputError
from hil.files import write_durably
from hil.inventory import importers
from hil.inventory.importers import learn
from hil.inventory.importers.draft import Entry, filled
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cloud import OpenStack, asking

_KEY_FILES = ("id_ed25519", "id_ecdsa", "id_rsa")
_PASSPHRASE = "MAC_UPDATE_SSH_PASSPHRASE"
_OWN_FLAGS = ("ssh", "ssh_key", "hook")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("one server, with no inventory")
    group.add_argument(
        "--from-ironic",
        metavar="NODE",
        help="Ironic's node, by name or UUID. To name it is to consent to its outage",
    )
    group.add_argument("--ssh", metavar="USER[@ADDRESS]", help="a login on the server")
    group.add_argument(
        "--ssh-key",
        type=Path,
        metavar="FILE",
        help=f"its private key (default: the first in ~/.ssh of {', '.join(_KEY_FILES)}). "
        f"Put any passphrase in {_PASSPHRASE}",
    )
    group.add_argument(
        "--hook", metavar="COMMAND", help="is given the new MACs before the server is switched on"
    )


def prepare(args: argparse.Namespace, names_its_nics: bool = False) -> None:
    """Leave the arguments with an `inventory` and its `nodes`, however the server was named."""
    flags = vars(args)
    if not args.from_ironic:
        if stray := [name for name in _OWN_FLAGS if flags[name]]:
            flag = stray[0].replace("_", "-")
            raise InputError(f"--{flag} goes with --from-ironic. An inventory has its own setting")
        if not args.inventory:
            raise InputError("name an inventory, or one server with --from-ironic NODE")
        return
    if args.inventory or flags.get("all"):
        raise InputError("give an inventory or --from-ironic, and not both")
    own = filled(ssh=_login(args.ssh, args.ssh_key), hook=_command(args.hook))
    entry, in_use = _describe(
        clouds_yaml.connect(args.os_cloud, args.os_ironic_cloud), args.from_ironic
    )
    if not (args.nic or names_its_nics):
        _require_one_card(entry, in_use)
    node = {
        key: entry.data[key]
        for key in ("name", "ironic_node", "instance", "nics")
        if key in entry.data
    }
    text = json.dumps(
        {"version": 2, "nodes": [node | own | {"allow_swap": True, "power": "ironic"}]}, indent=1
    )
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    args.inventory = args.state_dir / "inventories" / f"{node['ironic_node']}-{digest}.json"
    try:
        args.inventory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {args.state_dir}: {error.strerror}") from None
    write_durably(args.inventory, text.encode())
    args.nodes, args.update_inventory = [node["name"]], False


def _describe(cloud: OpenStack, name: str) -> tuple[Entry, set[str]]:
    """Draft the node's entry, and list the MACs of its ports that carry a VIF."""
    uuid = cloud.node(name).uuid
    with asking("Ironic", f"show node {name}"):
        node = cloud.ironic.show_resource("nodes", uuid)
        ports, groups = (
            cloud.ironic.list_resources(kind, node=uuid) for kind in ("ports", "portgroups")
        )
    if not ports:
        raise InputError(f"Ironic has no port for {name}, so there is no MAC to change")
    [entry] = importers.from_ironic([node], ports, None, groups).entries
    learn.take_instance(entry, node)
    if ports[1:]:
        learn.take_inspection(entry, cloud.inspection(uuid))
    return entry, {port.mac for port in cloud.ironic_ports(uuid) if port.vif}


def _require_one_card(entry: Entry, in_use: set[str]) -> None:
    """A guess would send the technician to the wrong card."""
    nics = entry.data["nics"]
    likely = [nic for nic in nics if nic["mac"] in in_use] or nics
    if len({nic.get("slot") or nic["name"] for nic in likely}) > 1:
        facts = ((nic["name"], nic["mac"], nic.get("link", {}).get("port_id")) for nic in nics)
        listed = "; ".join(", ".join(filter(None, known)) for known in facts)
        raise InputError(
            f"{entry.data['name']} has several NICs ({listed}). Name one of the card's with "
            "--nic, by its name or its MAC"
        )


def _login(login: str | None, key: Path | None) -> dict[str, Any] | None:
    if not login:
        if key:
            raise InputError("--ssh-key needs --ssh USER")
        return None
    usual = (Path.home() / ".ssh" / name for name in _KEY_FILES)
    if not (key := key or next(filter(Path.exists, usual), None)):
        raise InputError("~/.ssh has no key for --ssh: name one with --ssh-key")
    username, _, address = login.partition("@")
    return filled(
        username=username,
        address=address.strip("[]"),
        key_file=str(key.absolute()),
        passphrase={"env": _PASSPHRASE} if os.environ.get(_PASSPHRASE) else None,
    )


def _command(text: str | None) -> list[str] | None:
    if not text:
        return None
    try:
        program, *arguments = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--hook is no command: {error}") from None
    return [str(Path(program).absolute()) if "/" in program else program, *arguments]
