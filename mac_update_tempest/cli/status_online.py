"""What `status` asks of BMCs, the cloud and the locks. Only this needs the harness."""

import argparse
from collections.abc import Callable
from typing import Any

from hil.explain import explain
from hil.snapshot import addresses_of, mac_of
from hil.swap.journal import Journal
from hil.swap.rig import Rig
from mac_update_tempest.cli import common


def look(journal: Journal, args: argparse.Namespace) -> dict[str, str]:
    """Ask the BMC, Ironic and Neutron about the run's node."""
    own = argparse.Namespace(**{**vars(args), "inventory": None})
    try:
        with common.Harness.from_journal(journal, own) as rack:
            [node] = common.named_nodes(rack.inventory, [journal.record.node])
            with rack.rig(node, None) as rig:
                return {
                    "power": _or_why_not(lambda: rig.bmc.power().value),
                    "ironic": _or_why_not(lambda: _ironic(rig, journal)),
                    "neutron": _or_why_not(lambda: _neutron(rig, journal)),
                }
    except Exception as error:
        return dict.fromkeys(("power", "ironic", "neutron"), _unknown(error))


def _ironic(rig: Rig, journal: Journal) -> str:
    node = rig.cloud.node(journal.baseline.node_uuid)
    ours = {change.ironic_port.uuid for change in journal.changes if change.ironic_port}
    macs = [nic.mac for nic in rig.cloud.ironic_ports(node.uuid) if nic.uuid in ours]
    flag = f"in maintenance ({node.maintenance_reason})" if node.maintenance else "in service"
    return f"{', '.join(macs) or 'its port is gone'}, {flag}"


def _neutron(rig: Rig, journal: Journal) -> str:
    ports = [rig.cloud.port(change.vif.id) for change in journal.changes if change.vif]
    lines = [
        ", ".join([mac_of(port), *addresses_of(port), f"vif_type {port['binding:vif_type']}"])
        for port in ports
    ]
    return "\n".join(lines) or "it has no VIF"


def _or_why_not(read: Callable[[], str]) -> str:
    try:
        return read()
    except Exception as error:
        return _unknown(error)


def _unknown(error: Exception) -> str:
    return f"unknown: {explain(error)}"


def other_runners(args: argparse.Namespace, own: set[str]) -> list[dict[str, Any]]:
    """List the runs of other machines that share the inventory's locks."""
    with common.Harness.from_args(args) as rack:
        held = [one for one in rack.runner.locks.reservations() if one.run_id not in own]
    return [
        {
            "run": one.run_id,
            "node": one.node_uuid,
            "state": f"unfinished on {one.runner}",
            "next": f"mac-update status, on {one.runner}",
        }
        for one in held
    ]
