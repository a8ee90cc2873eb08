"""Where the harness listens to the servers' network: on its own port, another host or a mirror."""

import ipaddress
import json
import sys
from pathlib import Path
from typing import Any

from hil.lab.image import host_key, sudo
from hil.lab.rack import host
from hil.lab.rack.keys import LOGIN_KEY

MIRROR = "mirror"
# The capture host: its namespace and folder, its switch port, and its NIC on that port.
HOST, HOST_CABLE, HOST_NIC = "capture-host", "capture-0", "eno2"
# The harness reaches it over a management link, which does not pass the switch.
MANAGEMENT, RUNNER_ADDRESS, HOST_ADDRESS = "management", "10.40.0.1", "10.40.0.2"
# Its place on the servers' network, below the addresses that Neutron hands out.
HOST_NUMBER = 5


def plug_in(capture: str, bridge: str, beside: str) -> None:
    """Give the capture a port on the bridge, on the same network as the harness's port `beside`."""
    if capture == "runner":
        return
    vlan = "tag=" + host.run("ovs-vsctl", "get", "port", beside, "tag").strip()
    if capture == "host":
        _cable_host(beside)
        host.run("ovs-vsctl", "add-port", bridge, HOST_CABLE, vlan)
        return
    # Open vSwitch discards whatever is sent into a mirror's output port.
    host.run(
        *("ovs-vsctl", "add-port", bridge, MIRROR, vlan),
        *("--", "set", "interface", MIRROR, "type=internal"),
        *("--", "--id=@port", "get", "port", MIRROR),
        *("--", "--id=@mirror", "create", "mirror", "select_all=true", "output_port=@port"),
        *("--", "add", "bridge", bridge, "mirrors", "@mirror"),
    )
    Path(f"/proc/sys/net/ipv6/conf/{MIRROR}/disable_ipv6").write_text("1")
    host.run("ip", "link", "set", MIRROR, "arp", "off", "up")


def _cable_host(beside: str) -> None:
    shown = json.loads(host.run("ip", "-json", "-4", "address", "show", "dev", beside))
    address = shown[0]["addr_info"][0]
    network = ipaddress.ip_interface(f"{address['local']}/{address['prefixlen']}").network
    outside = [
        f"netns add {HOST}",
        f"link add {HOST_CABLE} type veth peer name {HOST_NIC} netns {HOST}",
        f"link set {HOST_CABLE} addrgenmode none up",
        f"link add {MANAGEMENT} type veth peer name eno1 netns {HOST}",
        f"address add {RUNNER_ADDRESS}/30 dev {MANAGEMENT}",
        f"link set {MANAGEMENT} up",
    ]
    inside = [
        f"address add {HOST_ADDRESS}/30 dev eno1",
        f"address add {network[HOST_NUMBER]}/{network.prefixlen} dev {HOST_NIC}",
        *(f"link set {name} up" for name in ("lo", "eno1", HOST_NIC)),
    ]
    host.ip(outside)
    host.ip(inside, HOST)
    host.finish_checksums(HOST, HOST_NIC)


def install_host(rack: Path, authorized_key: str) -> None:
    """Write the files that make the capture host differ from this machine."""
    folder = rack / HOST
    folder.mkdir()
    (folder / "host-key.pub").write_text(host_key(folder / "host-key"))
    (folder / "authorized_keys").write_text(f"{authorized_key}\n")
    for name, text in sudo.accounts(f"/run/{HOST}").items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)


def host_command(rack: Path) -> list[str]:
    """The command that runs the capture host's SSH server."""
    private = ["nsenter", f"--net=/run/netns/{HOST}", "unshare", "--mount"]
    return [*private, *host.script("capture-host.sh"), str(rack / HOST), HOST_ADDRESS]


def describe(capture: str, rack: Path, runners_port: str) -> dict[str, Any]:
    """A node's `wire` in the inventory."""
    if capture != "host":
        return {"interface": MIRROR if capture == "mirror" else runners_port, "forge_macs": True}
    ssh = {
        "username": sudo.USER,
        "address": HOST_ADDRESS,
        "key_file": str(rack / LOGIN_KEY),
        "host_key": (rack / HOST / "host-key.pub").read_text(),
    }
    python = ["sudo", "-n", sys.executable]
    return {"interface": HOST_NIC, "ssh": ssh, "python": python, "forge_macs": True}
