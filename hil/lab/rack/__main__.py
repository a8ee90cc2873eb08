"""The rack's daemon, and a pair of hands in the rack: `python -m hil.lab.rack --help`."""

import argparse
import contextlib
import json
import os
import signal
import sys
from pathlib import Path

from hil.errors import HilError, InputError, missing_extra
from hil.lab.rack import host
from hil.lab.rack.node import FREE_PCI_SLOTS, NIC_MODELS, RackNode, card_with, load_nodes
from hil.model import Mac, Power

BMC_MOODS = ("away", "back", "ignore-writes")
POWER_TIMEOUT = 300


def serve(args: argparse.Namespace) -> None:
    from hil.lab.rack.server import Server

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    servers = [Server(node) for node in load_nodes(args.rack)]
    if not servers:
        raise InputError(f"{args.rack} holds no servers")
    try:
        if servers[0].node.bmc == "redfish":
            from hil.lab.rack import redfish_bmc

            redfish_bmc.serve(args.rack, servers)
        else:
            from hil.lab.rack import ipmi_bmc

            ipmi_bmc.serve(servers)
    except ModuleNotFoundError as error:
        raise missing_extra(error, "lab") from None
    finally:
        for server in servers:
            server.unplug()


def fit(args: argparse.Namespace) -> None:
    node, slot = _node(args), _slot(args)
    which = "OLD" if os.environ.get("MAC_UPDATE_ACTION") == "revert" else "NEW"
    macs = [Mac(text) for text in args.mac or [_fact(f"{which}_MAC")]]
    if slot >= node.card_ports and len(macs) == 1:
        _describe(node, macs, args)
        return node.fit(slot, macs[0])
    if not args.mac:
        whole = [Mac(text) for text in os.environ.get(f"MAC_UPDATE_{which}_MACS", "").split()]
        if len(whole) == node.card_ports and whole[slot] == macs[0]:
            macs = whole
    card = _card(node, slot, macs)
    node.check_card(card)
    _describe(node, card, args)
    return node.fit_card(card)


def _describe(node: RackNode, macs: list[Mac], args: argparse.Namespace) -> None:
    # A server that is on refuses the card, and then nothing may be noted of it.
    with node.power_lock():
        node.describe_card(macs, args.model, args.pci_slot)


def replace_card(args: argparse.Namespace) -> None:
    from hil.clock import CLOCK
    from hil.drivers import open_bmc
    from hil.lab.rack.enrolment import bmc_access

    node = _node(args)
    card = _card(node, 0, [Mac(text) for text in args.mac] or node.spare_card)
    node.check_card(card)
    node.describe_card(card, args.model, args.pci_slot)
    with contextlib.closing(open_bmc(bmc_access(node))) as power:

        def switch(state: Power) -> None:
            power.set_power(state)
            CLOCK.wait_for(f"power {state.value}", lambda: power.power() is state, POWER_TIMEOUT)

        switch(Power.OFF)
        node.fit_card(card)
        if not args.leave_off:
            switch(Power.ON)
    print(*card)


def fit_board(args: argparse.Namespace) -> None:
    node = _node(args)
    node.fit_board()
    print(node.serial)


def kill_card(args: argparse.Namespace) -> None:
    node = _node(args)
    node.kill_card()
    # The daemon keeps a virtual machine's links in step by itself.
    if node.machine == "namespace":
        host.ip([f"link set eth{slot} down" for slot in range(node.card_ports)], node.name)


def _card(node: RackNode, slot: int, macs: list[Mac]) -> list[Mac]:
    """The card with these addresses. One of them is enough to tell it by."""
    if len(macs) > 1:
        return macs
    fitted = node.fitted()[: node.card_ports]
    return fitted if fitted[slot] == macs[0] else card_with(macs[0], slot, node.card_ports)


def show(args: argparse.Namespace) -> None:
    print(_node(args).fitted()[_slot(args)])


def bmc(args: argparse.Namespace) -> None:
    node = _node(args)
    node.set_flag("bmc-away", args.mood == "away")
    node.set_flag("bmc-ignores-writes", args.mood == "ignore-writes")


def switch_port(args: argparse.Namespace) -> None:
    port, action = _fact("PORT_ID"), _fact("ACTION")
    if not any(port in node.cables for node in load_nodes(args.rack)):
        raise InputError(f"the rack's switch has no port {port!r}")
    if action == "status":
        flags = json.loads(host.run("ip", "-json", "link", "show", port))[0]["flags"]
        print("enabled" if "UP" in flags else "disabled")
    else:
        host.run("ip", "link", "set", port, "up" if action == "enable" else "down")


def _node(args: argparse.Namespace) -> RackNode:
    return RackNode.load(args.rack / args.node)


def _slot(args: argparse.Namespace) -> int:
    names = [f"nic{slot}" for slot in range(len(_node(args).macs))]
    if args.nic not in names:
        raise InputError(f"{args.node} has no {args.nic}: it has {', '.join(names)}")
    return names.index(args.nic)


def _fact(name: str) -> str:
    if not (value := os.environ.get(f"MAC_UPDATE_{name}")):
        raise InputError(f"an argument is missing, and MAC_UPDATE_{name} is not set")
    return value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m hil.lab.rack", description="Work on the rack.")
    lab = os.environ.get("MAC_UPDATE_LAB_DIR")
    parser.add_argument(
        "--rack",
        type=Path,
        default=lab and Path(lab, "rack"),
        required=not lab,
        help="the rack's directory (default: that of the lab, under `mac-update lab exec`)",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, action, summary in (
        ("fit", fit, "put another card into a server that is off"),
        ("replace-card", replace_card, "cut a server's power, fit a card and switch it on again"),
        ("fit-board", fit_board, "give a server that is off a new BMC, and print its serial"),
        ("kill-card", kill_card, "make a server's card die: it never has a link again"),
        ("show", show, "print the MAC of a fitted NIC"),
        ("bmc", bmc, "take a BMC away, make it ignore writes to MACs, or bring it back"),
        ("switch-port", switch_port, "the standby swapper's command for the rack's switch"),
        ("serve", serve, "run the BMCs and the servers, as the lab does"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        if action in (fit, replace_card, fit_board, kill_card, show, bmc):
            command.add_argument("node")
        if action in (fit, replace_card):
            add = command.add_argument
            add("--model", choices=NIC_MODELS, help="of the new card (default: virtio)")
            add(
                "--pci-slot",
                type=int,
                choices=FREE_PCI_SLOTS,
                metavar="N",
                help=f"from {FREE_PCI_SLOTS[0]} to {FREE_PCI_SLOTS[-1]} (default: the old card's)",
            )
        if action in (fit, show):
            command.add_argument("--nic", default=os.environ.get("MAC_UPDATE_NIC", "nic0"))
    commands.choices["fit"].add_argument("mac", nargs="*", help="default: as the swapper says")
    replace = commands.choices["replace-card"].add_argument
    replace("mac", nargs="*", help="default: the spare card's")
    replace("--leave-off", action="store_true", help="do not switch it on again")
    commands.choices["bmc"].add_argument("mood", choices=BMC_MOODS)
    return parser


def main() -> int:
    args = _parser().parse_args()
    try:
        args.action(args)
    except HilError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
