"""mac-update adopt: the card is already in, so put Ironic and Neutron right and check."""

import argparse
from pathlib import Path

from hil.drivers import technician
from hil.errors import InputError
from hil.model import Mac, Node
from mac_update_tempest.cli import harness, swap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inventory", type=Path, metavar="INVENTORY")
    parser.add_argument("node", metavar="NODE")
    parser.add_argument(
        "--mac",
        required=True,
        nargs="+",
        action="extend",
        help="the new card's MACs, in the order in which the inventory lists its NICs",
    )
    harness.add_scenario_arguments(parser)
    swap.add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    chosen, macs = harness.chosen_scenario(args), [Mac(text) for text in args.mac]
    technician.check_label(macs)

    def choose(rack: harness.Harness) -> list[Node]:
        [node] = harness.choose_nodes(rack.inventory, [args.node], opted_in_only=False)
        if len(card := rack.rig(node, args.nic).card) != len(macs):
            names = ", ".join(nic.name for nic in card)
            raise InputError(f"give one MAC for each NIC of the card, in this order: {names}")
        return [node]

    return swap.conduct(
        args, choose, lambda operator, rig, tolerance: operator.adopt(rig, chosen, tolerance, macs)
    )
