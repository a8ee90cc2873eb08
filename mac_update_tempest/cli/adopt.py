"""mac-update adopt: the card is already in, so put Ironic and Neutron right and check."""

import argparse
from pathlib import Path

from hil.catalog import Tolerance
from hil.errors import InputError
from hil.model import Node
from hil.record import SwapRecord
from hil.swap import candidates, guard, label
from hil.swap.label import Label, Shape
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from mac_update_tempest.cli import campaign, common, single_node, swap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inventory", nargs="?", type=Path, metavar="INVENTORY")
    parser.add_argument("nodes", nargs="?", type=lambda name: [name], metavar="NODE")
    parser.add_argument(
        "--mac",
        nargs="+",
        action="extend",
        help="the new card's MACs, in the order in which the inventory lists its NICs, or as "
        "NIC=MAC; new=MAC for a port more, and none for one that has gone "
        "(default: those that the BMC lists, if it leaves no doubt)",
    )
    parser.add_argument("--serial", help="the mainboard is new too, and has this serial number")
    common.add_scenario_arguments(parser)
    swap.add_run_arguments(parser)
    single_node.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    chosen = common.chosen_scenario(args, named=True)
    single_node.prepare(args, names_its_nics=any("=" in word for word in args.mac or ()))
    if not args.nodes:
        raise InputError("name the inventory's node")
    said: Label

    def choose(rack: common.Harness) -> list[Node]:
        nonlocal said
        [node] = common.named_nodes(rack.inventory, args.nodes)
        with rack.rig(node, args.nic) as rig:
            said = (
                _typed(rig, args.mac, args.serial) if args.mac else _found(rack, rig, args.serial)
            )
        return [node]

    def start(runner: SwapRunner, rig: Rig, tolerance: Tolerance) -> SwapRecord:
        rig.choose_card(said.macs)
        macs = [said.macs[nic.name] for nic in rig.card]
        return runner.adopt(rig, chosen, tolerance, macs, said.shape)

    return campaign.conduct(args, choose, start)


def _typed(rig: Rig, words: list[str], serial: str | None) -> Label:
    card = {nic.name: nic.mac for nic in rig.card}
    others = {nic.name: nic.mac for nic in rig.node.nics if nic.name not in card}
    said = label.read(words, card, others, serial, whole_card=False)
    if said.macs:
        return said
    if said.shape.added:
        raise InputError("give each port of the new card to a NIC, before any is called new")
    # With no port left, the card is out. Its ports stay, for the next one.
    out = {name: (card | others)[name].placeholder for name in said.shape.lost}
    return Label(out, Shape(serial=serial))


def _found(rack: common.Harness, rig: Rig, serial: str | None) -> Label:
    guard.opted_in(rig.node)
    rig.expect_board(serial)
    rig.clock = rack.clock_for(rig.node)
    macs = candidates.find(rig, {nic.name: nic.mac for nic in rig.card})
    common.tell(f"{rig.node.name}: its BMC shows the new card, {', '.join(macs.values())}")
    return Label(macs, Shape(serial=serial))
