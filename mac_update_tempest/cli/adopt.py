"""mac-update adopt: the card is already in, so put Ironic and Neutron right and check."""

import argparse
from pathlib import Path

from hil.errors import InputError
from hil.model import Mac, Node
from hil.swap import technician
from mac_update_tempest.cli import campaign, common, swap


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
    common.add_scenario_arguments(parser)
    swap.add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    chosen, macs = common.chosen_scenario(args, named=True), [Mac(text) for text in args.mac]
    technician.check_label(macs)

    def choose(rack: common.Harness) -> list[Node]:
        [node] = common.named_nodes(rack.inventory, [args.node])
        if len(card := rack.rig(node, args.nic).card) != len(macs):
            names = ", ".join(nic.name for nic in card)
            raise InputError(f"give one MAC for each NIC of the card, in this order: {names}")
        return [node]

    return campaign.conduct(
        args, choose, lambda runner, rig, tolerance: runner.adopt(rig, chosen, tolerance, macs)
    )
