"""A swap by its power calls, API calls and boot alone: no guard, no journal and no check."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from hil import inventory
from hil.clock import CLOCK
from hil.errors import CloudError
from hil.model import Mac, Power
from hil.protocols import SwapJob
from hil.snapshot import HOST, PAIRS, addresses_of
from hil.swap.rig import Rig

INVENTORY = Path("/run/lab/etc/inventory.yaml")
TIMEOUT = 300


def send(call: Callable[..., object], *arguments: object) -> None:
    """Make the call until the cloud takes it. A busy server drops a connection now and then."""
    CLOCK.wait_for("the cloud to answer", lambda: [call(*arguments)], TIMEOUT)


def bare_swap(rig: Rig, folder: Path) -> Mac:
    """Return the new MAC, once the server lets its login in."""
    cloud, bmc, node = rig.cloud, rig.bmc, rig.node.name
    [nic] = cloud.ironic_ports(node)
    port = cloud.port(str(nic.vif))
    address = addresses_of(port)[0]
    send(cloud.set_maintenance, node, "benchmark")
    bmc.shut_down()
    CLOCK.wait_for("power-off", lambda: bmc.power() is Power.OFF, TIMEOUT)
    # The swapper locks its folder, so swaps that shared one would take turns.
    (own := folder / f"bare-{node}").mkdir(exist_ok=True)
    job = SwapJob("benchmark", rig.node, rig.nic, bmc, own, TIMEOUT, CLOCK, print)
    assert rig.swapper.driver
    mac = rig.swapper.driver.apply(job).mac
    with contextlib.suppress(CloudError):
        cloud.set_nic_mac(nic.uuid, mac)
    pairs = [{**pair, "mac_address": mac} for pair in port[PAIRS]]
    send(cloud.update_port, port["id"], {HOST: ""})
    send(cloud.set_nic_mac, nic.uuid, mac)
    send(cloud.update_port, port["id"], {PAIRS: pairs})
    send(cloud.update_port, port["id"], {HOST: port[HOST]})
    bmc.set_power(Power.ON)
    rig.flush_peer_arp(address)
    CLOCK.wait_for("ping", lambda: rig.ping(address), TIMEOUT)
    shell = rig.guest(address)
    assert shell
    CLOCK.wait_for("SSH", lambda: shell.run(["true"], TIMEOUT), TIMEOUT)
    send(cloud.set_maintenance, node, None)
    return mac


def note_new_mac(rig: Rig, mac: Mac) -> None:
    """Keep the inventory true for the next swap."""
    inventory.write_macs(INVENTORY, rig.node.name, {rig.nic.name: mac})
