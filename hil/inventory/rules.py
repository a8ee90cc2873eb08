"""What a schema cannot say: real addresses, and no two entries for one machine."""

import ipaddress
import re
import uuid
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from hil import bmc_address
from hil.errors import InputError
from hil.model import Mac
from hil.userfile import Keys

Problems = Iterator[tuple[Keys, str]]

_HOST_NAME = re.compile(r"(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}\.?")
ONLY_FOR = {
    "cipher_suite": "ipmi",
    "system": "redfish",
    "ca_file": "redfish",
    "fingerprint": "redfish",
}


def problems(inventory: dict[str, Any], line: Callable[[Keys], int]) -> Problems:
    """Check data that the schema has accepted."""
    if re.search(r"://[^/]*:.*@|[?&]\w*password=", inventory.get("lock_url", "")):
        yield ["lock_url"], "holds a password: refer to it in lock_password"
    claimed: dict[Hashable, Keys] = {}
    # An entry that names no Redfish system takes up its whole BMC.
    endpoints = [_endpoint_if_valid(node) for node in inventory["nodes"]]
    whole = {endpoint[:2] for endpoint in endpoints if endpoint and not endpoint[2]}
    for index, node in enumerate(inventory["nodes"]):
        found = list(_node_problems(node))
        yield from ((["nodes", index, *keys], cause) for keys, cause in found)
        if found:
            continue
        reported = set()
        for keys, what, value in _claims(node, whole):
            keys = ["nodes", index, *keys]
            first = claimed.setdefault((what, value), keys)
            if first is not keys and tuple(keys) not in reported:
                reported.add(tuple(keys))
                other = inventory["nodes"][first[1]]["name"]
                where = f"line {line(first)}" if line(first) else f"node {other}"
                yield keys, f"the same {what} as on {where}"


def _node_problems(node: dict[str, Any]) -> Problems:
    if node["name"] != node["name"].strip() or not node["name"].isprintable():
        yield ["name"], "has a space at one end, or an invisible character"
    for index, nic in enumerate(node["nics"]):
        for key in ("mac", "spare_mac"):
            if key in nic and (cause := _mac_problem(nic[key])):
                yield ["nics", index, key], cause
    if bmc := node.get("bmc"):
        if node.get("power") == "ironic":
            yield ["power"], "takes the place of bmc: give one of them"
        yield from ((["bmc", key], cause) for key, cause in _bmc_problems(bmc))
        names = [nic["name"] for nic in node["nics"]]
        # A misspelt name would switch off the guard that this key is there for.
        if bmc.get("shares_nic", names[0]) not in names:
            yield ["bmc", "shares_nic"], f"must name one of this node's NICs: {', '.join(names)}"
    yield from _ssh_problems(["ssh"], node.get("ssh"))
    yield from _ssh_problems(["wire", "ssh"], (node.get("wire") or {}).get("ssh"))
    for key, value in node.get("swapper", {}).get("options", {}).items():
        if re.search("(password|passphrase|token)$", key) and not isinstance(value, dict):
            yield ["swapper", "options", key], "must say where the secret is, not hold it"


def _mac_problem(text: str) -> str | None:
    try:
        mac = Mac(text)
    except InputError:
        if re.fullmatch(r"[0-9]{8,11}|[0-9][.,][0-9]+[Ee]\+[0-9]+", text):
            return "was saved as a number and lost digits: enter the MAC again, with colons"
        return "is not a MAC address: expected six hexadecimal octets, as in 52:54:00:12:34:56"
    return None if mac.assignable else f"{mac} is multicast or all zeros, so no NIC has it"


def _ssh_problems(keys: Keys, ssh: dict[str, Any] | None) -> Problems:
    if ssh:
        if "address" in ssh and not _host(ssh["address"]):
            yield [*keys, "address"], "must be a host name or an IP address, without user or port"
        yield from _ssh_problems([*keys, "jump"], ssh.get("jump"))


def _bmc_problems(bmc: dict[str, Any]) -> Iterator[tuple[str, str]]:
    try:
        _endpoint(bmc)
    except InputError as error:
        yield "address", str(error)
    for key, protocol in ONLY_FOR.items():
        if key in bmc and bmc["protocol"] != protocol:
            yield key, f"applies only to {protocol}"
    if "ca_file" in bmc and "fingerprint" in bmc:
        yield "fingerprint", "replaces ca_file: give one of them"
    if "uuid" in bmc:
        try:
            uuid.UUID(bmc["uuid"])
        except ValueError:
            yield "uuid", "is not a UUID"


def _host(text: str) -> str | None:
    """One spelling for each host, or None if this is none."""
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        name = text.lower().removesuffix(".")
    # A resolver reads 192.0.2.010 as octal and 192.0.2 as 192.0.0.2: another machine.
    numeric = re.fullmatch(r"[0-9]+|0x[0-9a-f]*", name.rpartition(".")[2])
    return name if _HOST_NAME.fullmatch(name) and not numeric else None


def _endpoint(bmc: dict[str, Any]) -> tuple[str, int, str]:
    """The host, port and system that a BMC entry leads to."""
    address, port = bmc["address"], bmc.get("port")
    if "@" in address:
        raise InputError("holds a login: give it as username and password")
    if bmc["protocol"] == "ipmi":
        place = bmc_address.Location(address, port or bmc_address.IPMI_PORT)
    elif found := bmc_address.from_url(address, port):
        place = found
    else:
        raise InputError("must be a host, or an http or https URL")
    if port and place.port != port:
        raise InputError("names another port than the key `port`")
    if not (host := _host(place.host)):
        raise InputError("must be a host name or an IP address (no leading zeros, port or prefix)")
    system = bmc.get("system") or place.system or ""
    # On its standard ports, a BMC is the same one whichever protocol reaches it.
    port = 0 if place.port in bmc_address.USUAL_PORTS else place.port
    return host, port, system.rstrip("/").rpartition("/")[2]


def _endpoint_if_valid(node: dict[str, Any]) -> tuple[str, int, str] | None:
    try:
        return _endpoint(node["bmc"]) if "bmc" in node else None
    except InputError:
        return None


def _claims(
    node: dict[str, Any], whole: set[tuple[str, int]]
) -> Iterator[tuple[Keys, str, Hashable]]:
    """What no other entry may have too."""
    yield ["name"], "name", node["name"].casefold()
    key = "ironic_node" if "ironic_node" in node else "name"
    yield [key], "Ironic node", node[key].casefold()
    for index, nic in enumerate(node["nics"]):
        yield ["nics", index, "name"], "NIC name", (id(node), nic["name"])
        yield ["nics", index, "mac"], "MAC", Mac(nic["mac"])
        if "spare_mac" in nic:
            spare = Mac(nic["spare_mac"])
            # The spare may be the node's own second, cabled NIC.
            if not any(Mac(other["mac"]) == spare for other in node["nics"] if other is not nic):
                yield ["nics", index, "spare_mac"], "MAC", spare
    if bmc := node.get("bmc"):
        host, port, system = _endpoint(bmc)
        yield ["bmc", "address"], "BMC", (host, port, "" if (host, port) in whole else system)
        if "uuid" in bmc:
            yield ["bmc", "uuid"], "BMC UUID", uuid.UUID(bmc["uuid"])
