"""What the commands that work on a rack's nodes share."""

import argparse
import contextlib
import dataclasses
import functools
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from types import FrameType
from typing import TypeVar

from hil import inventory
from hil.clock import CLOCK, Clock
from hil.drivers import local, open_shell
from hil.errors import InputError
from hil.explain import explain
from hil.model import Doubt, Inventory, Node
from hil.swap import journal, scenario
from hil.swap.engine import MINOR_STEPS
from hil.swap.locks import Locks
from hil.swap.rig import Drivers, Rig
from hil.swap.runner import SwapRunner
from hil.swap.steps.inventory import MADE_UP
from hil.swap.stopping import Interrupted, StoppableClock
from hil.wire.shared import SharedCaptures
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cli import single_node
from mac_update_tempest.cli.main import EXIT_INCOMPLETE, add_cloud_arguments, add_json_argument
from mac_update_tempest.cli.runs import add_state_argument
from mac_update_tempest.cloud import OpenStack
from mac_update_tempest.report import scrub

T = TypeVar("T")

_LOG = logging.getLogger(__name__)

# Looking harms nobody, so `doctor` and `plan` take several nodes at a time.
LOOKING_CONCURRENCY = 8
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Supervisors send SIGTERM to a process and to its group, so one request can arrive twice.
_ECHO_SECONDS = 2
_SIGNAL_INTERVAL = 0.2


def add_node_arguments(parser: argparse.ArgumentParser, which: str, concurrency: int) -> None:
    parser.add_argument("inventory", nargs="?", type=Path, metavar="INVENTORY")
    parser.add_argument("nodes", nargs="*", metavar="NODE", help=f"default: {which}")
    parser.add_argument("--all", action="store_true", help="every node that has opted in")
    parser.add_argument(
        "--concurrency",
        type=_positive,
        default=concurrency,
        metavar="N",
        help="how many nodes to work on at once (default: %(default)s)",
    )
    parser.add_argument(
        "--pins",
        choices=[choice.value for choice in scenario.Pins],
        help="what to do about a guest whose settings name the old MAC and would cut it off "
        "(default: the scenario's choice, which is usually to refuse)",
    )
    parser.add_argument(
        "--dead-card",
        action="store_true",
        help="the card no longer works, so the server need not answer beforehand",
    )
    parser.add_argument(
        "--mainboard",
        action="store_true",
        help="the NICs are on the mainboard, which is replaced with its BMC",
    )
    add_scenario_arguments(parser)
    single_node.add_arguments(parser)


def add_scenario_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nic",
        metavar="NAME",
        help="a NIC of the card to work on, or its MAC (default: a node's first)",
    )
    parser.add_argument(
        "--scenario",
        default=scenario.DEFAULT,
        metavar="NAME_OR_FILE",
        help=f"a file of your own, or one of {', '.join(scenario.built_in())}",
    )
    parser.add_argument(
        "--take-maintenance",
        action="store_true",
        help="work under someone else's maintenance, and leave it with its reason as it was",
    )
    add_accept_argument(parser)
    add_cloud_arguments(parser)
    add_state_argument(parser)
    add_json_argument(parser)


def add_accept_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept",
        action="append",
        default=[],
        choices=[doubt.value for doubt in Doubt],
        metavar="DOUBT",
        help="go on although the guard has this doubt, which its refusal names; may be repeated",
    )


def chosen_scenario(args: argparse.Namespace, named: bool) -> scenario.Scenario:
    """Load the scenario, and lay the flags over it. To name a node is to consent to its outage."""
    chosen, flags = scenario.load(args.scenario), vars(args)
    consent = [Doubt.DEPLOYED] if named else []
    return dataclasses.replace(
        chosen,
        pins=scenario.Pins(flags.get("pins") or chosen.pins),
        baseline=chosen.baseline and not flags.get("dead_card"),
        # With no outage to measure, nothing is gained by waiting for a stale entry to expire.
        flush_peer_arp=chosen.flush_peer_arp or bool(flags.get("dead_card")),
        mainboard=chosen.mainboard or bool(flags.get("mainboard")),
        take_maintenance=chosen.take_maintenance or args.take_maintenance,
        workaround=chosen.workaround and not flags.get("no_workaround"),
        accept=(*chosen.accept, *map(Doubt, args.accept), *consent),
    )


def named_nodes(rack: Inventory, names: Sequence[str]) -> list[Node]:
    known = {node.name: node for node in rack.nodes}
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"the inventory has no node {unknown[0]!r}; it has {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(names)]


def nodes_to_swap(rack: Inventory, args: argparse.Namespace, only_one: bool = True) -> list[Node]:
    """Choose the named nodes, or those that have opted in. An empty variable must take no rack."""
    if args.nodes and args.all:
        raise InputError("give names or --all, and not both")
    if args.nodes:
        return named_nodes(rack, args.nodes)
    willing = [node for node in rack.nodes if node.allow_swap]
    if only_one and willing[1:] and not args.all:
        names = ", ".join(node.name for node in willing[:5]) + (", ..." if willing[5:] else "")
        raise InputError(f"{len(willing)} nodes have opted in ({names}): name some, or give --all")
    if willing and (others := [node.name for node in rack.nodes if not node.allow_swap]):
        tell(f"Left alone, since they have not opted in: {', '.join(others)}")
    # With none willing, each gets its refusal.
    return willing or list(rack.nodes)


class Harness(contextlib.ExitStack):
    """An inventory, its locks and its cloud, for one command."""

    def __init__(self, origin: dict[str, str | None], state_dir: Path) -> None:
        super().__init__()
        self.inventory = inventory.load(Path(str(origin["inventory"])))
        locks = self.enter_context(contextlib.closing(Locks(self.inventory, state_dir)))
        self.runner = SwapRunner(state_dir, locks, origin)
        self._drivers = Drivers(observer=SharedCaptures(open_shell))
        self._started = time.monotonic()

    def __enter__(self) -> "Harness":
        # Outside `each` no node is being worked on, so any of these signals acts like Ctrl-C.
        if threading.current_thread() is threading.main_thread():
            self.enter_context(_handled_by(signal.default_int_handler))
        return self

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "Harness":
        origin = {
            "inventory": str(args.inventory.absolute()),
            "cloud": args.os_cloud or os.environ.get("OS_CLOUD"),
            "ironic_cloud": args.os_ironic_cloud,
        }
        if node := vars(args).get("from_ironic"):
            origin[MADE_UP] = node
        return cls(origin, args.state_dir)

    @classmethod
    def from_journal(cls, run: journal.Journal, args: argparse.Namespace) -> "Harness":
        given = {
            "inventory": args.inventory and str(args.inventory.absolute()),
            "cloud": args.os_cloud,
            "ironic_cloud": args.os_ironic_cloud,
        }
        return cls(run.origin | {key: name for key, name in given.items() if name}, args.state_dir)

    @functools.cached_property
    def cloud(self) -> OpenStack:
        origin = self.runner.origin
        return clouds_yaml.connect(origin.get("cloud"), origin.get("ironic_cloud"))

    def rig(self, node: Node, nic: str | None) -> Rig:
        return Rig(node, self.cloud, nic, self._drivers)

    def clock_for(self, node: Node) -> Clock:
        """Make a clock that tells of long waits, for a look outside a run."""
        return StoppableClock(CLOCK, self.runner.stop, self._voice(node))

    def each(
        self, rigs: Sequence[Rig], work: Callable[[SwapRunner, Rig], T], concurrency: int = 1
    ) -> list[T]:
        """Work on the nodes side by side, with their progress on standard error."""

        def one(rig: Rig) -> T:
            say = self._voice(rig.node)
            try:
                return work(dataclasses.replace(self.runner, say=say), rig)
            finally:
                try:
                    rig.close()
                except Exception as error:
                    say(f"warning: a connection did not close: {explain(error)}")

        with _stopping(self.runner.stop), ThreadPoolExecutor(concurrency) as pool:
            futures = [pool.submit(one, rig) for rig in rigs]
            # A signal may reach another thread, and its handler runs only when this one wakes.
            while wait(futures, _SIGNAL_INTERVAL).not_done:
                pass
        try:
            return [future.result() for future in futures]
        except Interrupted:
            raise KeyboardInterrupt from None

    def _voice(self, node: Node) -> Callable[[str], None]:
        def say(message: str) -> None:
            elapsed = time.monotonic() - self._started
            show = _LOG.debug if message in MINOR_STEPS else tell
            show(f"[{elapsed:6.1f} s] {node.name}: {message}")

        return say


def tell(message: str) -> None:
    """Print progress on standard error, with no secret and no terminal escape in it."""
    # A terminal or a pipe that has gone must not stop a swap half way.
    with contextlib.suppress(OSError):
        os.write(sys.stderr.fileno(), f"{scrub.text(message)}\n".encode())


@contextlib.contextmanager
def _stopping(stop: threading.Event) -> Iterator[None]:
    """Have the first signal ask the runs to clean up, and a second leave that to `recover`."""
    first_at = 0.0

    def handle(number: int, frame: object) -> None:
        nonlocal first_at
        if not stop.is_set():
            first_at = time.monotonic()
            stop.set()
            tell("Cleaning up. Another Ctrl-C or SIGTERM stops at once.")
        elif number == signal.SIGINT or (
            number == signal.SIGTERM and time.monotonic() - first_at > _ECHO_SECONDS
        ):
            local.kill_children()
            tell("Stopped without cleaning up. See 'mac-update status'.")
            os._exit(EXIT_INCOMPLETE)

    with _handled_by(handle):
        yield


@contextlib.contextmanager
def _handled_by(handle: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    # A signal that is ignored, as under nohup, stays ignored.
    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)
