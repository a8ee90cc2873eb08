"""The rack as an operator would describe it: an inventory like any other."""

from typing import Any

from hil.lab.image import sudo
from hil.lab.rack import capture, host, libvirt
from hil.lab.rack.keys import CERTIFICATE, LOGIN_KEY
from hil.lab.rack.node import BMC_ADDRESS, BMC_USER, RackNode
from hil.lab.rack.options import RackOptions


def describe(
    node: RackNode,
    options: RackOptions,
    interface: str,
    jump: dict[str, Any] | None,
    instance: str | None = None,
) -> dict[str, Any]:
    """A server's entry in the inventory."""
    rack = node.directory.parent
    swapper = "command" if node.machine == "netboot" else options.swapper
    nics: list[dict[str, Any]] = [
        {"name": f"nic{slot}", "mac": mac, "slot": f"PCI {slot + 1}", "link": node.link(slot)}
        for slot, mac in enumerate(node.macs)
    ]
    for nic, spare in zip(nics, node.spare_card, strict=False):
        nic |= {"slot": "PCI 1", "spare_mac": str(spare)}
    user = sudo.USER if options.login == "sudo" else "root"
    login = {"username": user, "key_file": str(rack / LOGIN_KEY)}
    ssh: dict[str, Any] = {**login, "host_key": node.host_key}
    if jump:
        ssh["jump"] = {**login, **jump}
    consent: dict[str, Any] = {"accept": ["deployed"]}
    if instance:
        # Ironic's ramdisk deploy stands in for an agent, and the server starts from its own disk.
        consent = {"instance": instance, "accept": ["netboot"]}
    return {
        "name": node.name,
        "allow_swap": True,
        **consent,
        "rack": "virtual",
        "unit": str(node.number + 1),
        "bmc": _bmc(node),
        # The standby NIC is the spare, and no NIC of the node until it is swapped in.
        "nics": nics[:1] if swapper == "standby" else nics,
        "ssh": ssh,
        "wire": capture.describe(options.capture, rack, interface),
        "swapper": {"driver": swapper, "options": _swapper_options(node, swapper)},
    }


def _bmc(node: RackNode) -> dict[str, Any]:
    access = {
        "protocol": node.bmc,
        "address": BMC_ADDRESS,
        "port": node.bmc_port,
        "username": BMC_USER,
        "password": {"file": str(node.password_file)},
        "uuid": node.uuid,
    }
    if node.bmc == "redfish":
        return {**access, "ca_file": str(node.directory.parent / CERTIFICATE)}
    return {**access, "serial": node.serial}


def _swapper_options(node: RackNode, swapper: str) -> dict[str, Any]:
    def command(*arguments: str) -> list[str]:
        return host.rack_command(node.directory.parent, *arguments)

    if swapper == "command":
        return {
            "apply": command("fit", node.name),
            # A swap looks three times, and a rack of them would keep a core busy starting Python.
            "observe": ["sh", "-c", 'cat "$0/$MAC_UPDATE_NIC.mac"', str(node.directory)],
            "revert": command("fit", node.name),
        }
    if swapper == "libvirt":
        return {"uri": libvirt.URI}
    # These drivers assume real hardware, and the record of a swap here must not claim that.
    options: dict[str, Any] = {"fidelity": "virtual"}
    if swapper == "standby":
        options["links"] = {mac: node.link(slot) for slot, mac in enumerate(node.macs)}
        options |= {action: command("switch-port") for action in ("enable", "disable", "status")}
    return options
