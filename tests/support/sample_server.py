"""The server that the swap's unit tests work on, as an inventory and Neutron describe it."""

from dataclasses import replace

from hil import guest
from hil.model import (
    BmcAccess,
    Doubt,
    Mac,
    Nic,
    Node,
    SshAccess,
    SwapperChoice,
    WireAccess,
)
from hil.secret import Secret
from hil.snapshot import HOST, PAIRS
from hil.swap.scenario import Scenario, Timeouts

OLD, NEW = Mac("52:54:00:00:00:01"), Mac("52:54:00:00:00:02")
OLD_2, NEW_2 = Mac("52:54:00:00:01:01"), Mac("52:54:00:00:01:02")
ADDRESS, ADDRESS_2, PAIR_ADDRESS = "192.0.2.10", "192.0.2.11", "192.0.2.200"
SYSTEM_UUID = "6f1c1a52-0c0f-4c58-9d53-0a8f4f0b7e11"
HOST_KEY = "ssh-ed25519 AAAAfirst"
LINK = {"switch_id": "02:00:00:00:00:01", "port_id": "p1"}
INSTANCE = "instance-0"
PIN = guest.Pin("/etc/netplan/50-cloud-init.yaml", 7, "netplan")
# How long a peer goes on using a MAC that has gone, unless it is told.
STALE_SECONDS = 30

NODE = Node(
    "node-0",
    (Nic("nic0", OLD, spare_mac=NEW),),
    allow_swap=True,
    instance=INSTANCE,
    bmc=BmcAccess("ipmi", "192.0.2.1", "admin", Secret(env="UNUSED"), uuid=SYSTEM_UUID),
    ssh=SshAccess("root"),
    wire=WireAccess("probe", forge_macs=True),
    swapper=SwapperChoice("pretend"),
    accept=(Doubt.DEPLOYED,),
)
TWO_PORTS = replace(NODE, nics=(Nic("nic0", OLD, NEW, "PCI 1"), Nic("nic1", OLD_2, NEW_2, "PCI 1")))
THROUGH_IRONIC = replace(NODE, bmc=None, power="ironic", wire=None)
# Every poll costs real time.
QUICK = Scenario(timeouts=Timeouts(boot=90, baseline=45, cloud=10))


def by_hand(node=NODE):
    nics = tuple(replace(nic, spare_mac=None) for nic in node.nics)
    return replace(node, nics=nics, swapper=SwapperChoice("technician"), rack="A3", unit="17")


def neutron_port(port_id, mac, address, **more):
    return {
        "id": port_id,
        "name": "server",
        "network_id": "net-0",
        "device_id": "device-0",
        "mac_address": mac,
        "status": "ACTIVE",
        "revision_number": 1,
        "fixed_ips": [{"ip_address": address, "subnet_id": "subnet-0"}],
        PAIRS: [],
        HOST: "uuid-0",
        "binding:vif_type": "other",
        "binding:profile": {"local_link_information": [LINK]},
        **more,
    }
