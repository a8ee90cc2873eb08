"""Take the chosen nodes through their runs, and report on them."""

import argparse
import contextlib
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hil import catalog, inventory
from hil.errors import HilError, InputError, Refused
from hil.model import Doubt, Node
from hil.record import SwapRecord
from hil.swap import campaign, technician
from hil.swap.campaign import Campaign, Entry, Progress, State
from hil.swap.journal import Journal, owning, read_journals
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from hil.swap.scenario import Scenario
from hil.swap.steps.inventory import WANTED
from mac_update_tempest.cli import common
from mac_update_tempest.cli.main import EXIT_INCOMPLETE
from mac_update_tempest.cli.swap_reports import Reports

Start = Callable[[SwapRunner, Rig, catalog.Tolerance], SwapRecord]


def conduct(
    args: argparse.Namespace,
    choose: Callable[[common.Harness], Sequence[Node]],
    start: Start,
    scenario: Scenario | None = None,
) -> int:
    """Start a run on each chosen node, until one is held, and report on each as it ends.

    Several nodes make a campaign, unless `scenario` gives each its old card back.
    """
    reports = Reports(args)
    with common.Harness.from_args(args) as rack:
        rigs = [rack.rig(node, args.nic) for node in choose(rack)]
        if args.update_inventory:
            _require_writable(args.inventory, rigs)
            rack.runner.origin[WANTED] = "yes"
        release = rack.cloud.release(args.release, "--release")
        rack.runner.cloud = {"release_source": release.source}
        tolerance = catalog.Tolerance(release.name, strict=args.strict)
        batch = _Batch(args, reports, start, tolerance)
        if scenario and not scenario.swap_back and rigs[1:]:
            batch = _Shift(args, reports, start, tolerance, scenario)
        batch.work_through(rack, rigs)
    return batch.finish()


def entry_of(rig: Rig) -> Entry:
    nic = rig.card[0]
    return Entry(rig.node.name, nic.name, nic.mac, rig.node.swapper.by_hand)


def known_campaigns(args: argparse.Namespace) -> list[Campaign]:
    """Read the campaigns of the command's inventory, newest first."""
    found = map(Campaign.load, reversed(campaign.directories(args.state_dir)))
    return [one for one in found if one.inventory == str(args.inventory.resolve())]


class _Batch:
    """One command's runs."""

    def __init__(
        self, args: argparse.Namespace, reports: Reports, start: Start, tolerance: catalog.Tolerance
    ) -> None:
        self.args, self.reports, self.start, self.tolerance = args, reports, start, tolerance
        self.concurrency: int = getattr(args, "concurrency", 1)
        self.order: list[str] = []  # the report's nodes
        self.halted: str | None = None  # why no more are started

    def work_through(self, rack: common.Harness, rigs: Sequence[Rig]) -> None:
        self.order = [rig.node.name for rig in rigs]
        rack.each(rigs, self.take_turn, self.concurrency)

    def take_turn(self, runner: SwapRunner, rig: Rig) -> None:
        if self.halted:
            self.reports.add_unstarted(rig.node.name, self.halted)
        else:
            self.report(self.start(runner, rig, self.tolerance), self.tolerance, rig)

    def report(self, record: SwapRecord, tolerance: catalog.Tolerance, rig: Rig) -> None:
        if record.held:
            self.halted = f"{record.node} is held"
        self.reports.add(record, tolerance, rig.capture(), rig.console_log)

    def finish(self) -> int:
        return self.reports.finish(self.order)


class _Shift(_Batch):
    """One command's part of a campaign."""

    def __init__(
        self,
        args: argparse.Namespace,
        reports: Reports,
        start: Start,
        tolerance: catalog.Tolerance,
        scenario: Scenario,
    ) -> None:
        super().__init__(args, reports, start, tolerance)
        self.scenario, self._saving = scenario, threading.Lock()
        self.found: dict[str, Progress] = {}  # the command's nodes, as they stood when it began
        self.first: list[str] = []  # those for which typing the command says "ready"
        self.is_history = False  # whether the campaign had ended long before this command

    def work_through(self, rack: common.Harness, rigs: Sequence[Rig]) -> None:
        wanted, journals = [entry_of(rig) for rig in rigs], self._journals()
        self.campaign = self._choose(wanted, journals, rack.runner.clock.wall())
        with owning(self.campaign.directory):
            self.campaign.take_in(wanted, journals)
            self._take_stock(wanted, self.campaign.progress(journals))
            typed = shlex.join(["mac-update", *sys.argv[1:]])
            self.campaign.command = f"cd {shlex.quote(str(Path.cwd()))} && {typed}"
            self.campaign.save()
            # A server that is off already comes first.
            queue = [rig for rig in rigs if _awaits_technician(self.found[rig.node.name])]
            queue += [rig for rig in rigs if not self.found[rig.node.name].is_begun]
            rack.each(queue, self.take_turn, self.concurrency)

    def _journals(self) -> list[Journal]:
        return read_journals(self.args.state_dir)[0]

    def _choose(self, wanted: list[Entry], journals: list[Journal], now: float) -> Campaign:
        """Find the campaign that this command goes on with, or begin one."""
        cards, swapped_before = {entry.card for entry in wanted}, set[tuple[str, str]]()
        for known in known_campaigns(self.args):
            progress = known.progress(journals)
            if known.running and any(
                one.card in cards and one.state is not State.DONE for one in progress
            ):
                raise Refused(
                    f"another command is working through these nodes, as campaign {known.id}. "
                    "See 'mac-update status'"
                )
            done = {one.card: one.run for one in progress if one.run and _is_done(one)}
            if known.is_continued_by(wanted, journals, now):
                # Software swaps cards to test a cloud, and on other terms that is another test.
                if known.by_hand or all(map(self._has_same_terms, done.values())):
                    self.is_history = not known.is_live(journals, now)
                    return known
                campaign.forget(known.directory)
            elif known.by_hand:
                swapped_before |= done.keys()
            elif not known.is_live(journals, now):
                campaign.forget(known.directory)
        first = wanted[: self.concurrency]
        self.first = [entry.node for entry in first if entry.card not in swapped_before]
        # A technician may be at one of these servers already.
        by_hand = any(entry.by_hand for entry in wanted)
        earlier = [run.run_id for run in journals if run.closed or not by_hand]
        return Campaign.new(self.args.state_dir, self.args.inventory, now, earlier)

    def _has_same_terms(self, run: Journal) -> bool:
        return (run.scenario.name, run.tolerance) == (self.scenario.name, self.tolerance)

    def _take_stock(self, wanted: list[Entry], progress: list[Progress]) -> None:
        """Report what earlier commands have done, and halt for a node that one has left held."""
        cards = {entry.card for entry in wanted}
        self.found = {one.entry.node: one for one in progress if one.card in cards}
        others = {one.entry.node: one for one in progress if _is_done(one)}
        covered = {name: one for name, one in others.items() if name not in self.found} | self.found
        self.order = list(covered)
        for name, one in covered.items():
            if not (run := one.run) or not one.is_begun or _awaits_technician(one):
                continue
            if self.tolerance.strict and not run.tolerance.strict:
                raise InputError(
                    f"{name} was swapped without --strict, and one report cannot judge in two "
                    "ways. Leave the flag out"
                )
            self.reports.add_earlier(run.record, run.tolerance)
            if _is_done(one):
                common.tell(f"{name} is skipped: {_when_done(run)}.")
            else:
                self.halted = f"{name} is {one.state.value}"
                common.tell(f"{self.halted}: see 'mac-update status', or name only the others.")

    def take_turn(self, runner: SwapRunner, rig: Rig) -> None:
        name = rig.node.name
        entry, run = self.found[name].entry, self.found[name].run
        if run and _awaits_technician(self.found[name]):
            return self._resume(runner, rig, run)
        # Nobody is waited for where the inventory alone makes a refusal certain.
        may_go_down = rig.node.allow_swap and (rig.node.bmc or rig.through_ironic)
        if entry.by_hand and may_go_down and name not in self.first:
            self._await_ready(runner, entry)
            # The wait may have been long enough for another command to do the work.
            [now] = [one for one in self.campaign.progress(self._journals()) if one.entry is entry]
            if now.run and _is_done(now):
                runner.say(f"skipped: {_when_done(now.run)}")
                return self.reports.add_earlier(now.run.record, now.run.tolerance)
        if cause := self._cause_to_halt(runner):
            return self.reports.add_unstarted(name, cause)
        with self._showing(entry, State.RUNNING):
            record = self.start(runner, rig, self.tolerance)
            entry.failure = record.error
        if record.error and not record.steps:
            runner.say(record.error)  # The report may be hours away.
        return self.report(record, self.tolerance, rig)

    def _resume(self, runner: SwapRunner, rig: Rig, run: Journal) -> None:
        try:
            run = runner.resume(rig, run.directory, [Doubt(name) for name in self.args.accept])
        except HilError as error:
            runner.say(str(error))
        self.report(run.record, run.tolerance, rig)

    def _await_ready(self, runner: SwapRunner, entry: Entry) -> None:
        """Return once the technician is ready for this server, or there is cause to halt."""

        def is_settled() -> bool:
            return bool(self._cause_to_halt(runner)) or self.campaign.is_ready(entry)

        if is_settled():
            return
        limit = self.scenario.timeouts.swap
        with self._showing(entry, State.WAITING):
            runner.say(
                "it is left as it is until the technician is ready for it:\n"
                f"  mac-update ready {shlex.quote(entry.node)}\n"
                "To stop here, and go on with the same command later: mac-update stop"
            )
            if not runner.clock.settle(is_settled, bool, limit):
                self.halted = f"no technician was ready within {limit:g} s"

    def _cause_to_halt(self, runner: SwapRunner) -> str | None:
        if runner.stop.is_set():
            return "the command was interrupted"
        return self.halted or ("the campaign was stopped" if self.campaign.stopping else None)

    @contextlib.contextmanager
    def _showing(self, entry: Entry, turn: State) -> Iterator[None]:
        """Have `status` show the node in this state for a while."""
        self._show(entry, turn)
        yield
        self._show(entry, None)

    def _show(self, entry: Entry, turn: State | None) -> None:
        with self._saving:
            entry.turn = turn
            try:
                self.campaign.save()
            except InputError as error:
                # The journals say what is done, so this must not cost a node its report.
                common.tell(f"warning: {error}")

    def finish(self) -> int:
        status, own = super().finish(), self.campaign
        if left := sum(not _is_done(one) for one in own.progress(self._journals())):
            common.tell(f"{left} of the campaign's {len(own.entries)} nodes are still to be done.")
        elif not own.by_hand:
            campaign.forget(own.directory)
        elif all(map(_is_done, self.found.values())):
            common.tell(
                "Nothing was swapped now, since the campaign is finished. To swap one node again, "
                f"name it alone. To start anew, run '{campaign.forget_command(own.directory)}'."
            )
        # An old pass says nothing of a card that has died since.
        return status or (EXIT_INCOMPLETE if self.is_history else 0)


def _is_done(progress: Progress) -> bool:
    return progress.state is State.DONE


def _awaits_technician(progress: Progress) -> bool:
    """Whether its run ended while the server was off for a technician, who need not know that."""
    run = progress.run
    if not run or progress.state is not State.HELD:
        return False
    return technician.was_asked(run.directory) and not run.state.card_done


def _when_done(run: Journal) -> str:
    ended = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(run.record.steps[-1].end))
    return f"its card was replaced at {ended}, with the verdict {run.record.verdict.value}"


def _require_writable(path: Path, rigs: Sequence[Rig]) -> None:
    """Find out before any server is touched that the inventory cannot be written."""
    cards = {rig.node.name: [nic.name for nic in rig.card] for rig in rigs if rig.node.allow_swap}
    try:
        inventory.check_writable(path, cards)
    except InputError as error:
        raise InputError(f"{error}. To edit it yourself, use --no-update-inventory") from None
