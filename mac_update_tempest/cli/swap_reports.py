"""Where the reports of a command's swaps go. No command replaces another's evidence."""

import argparse
import itertools
import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hil.catalog import Tolerance
from hil.errors import InputError
from hil.explain import explain
from hil.record import SwapRecord, Verdict
from mac_update_tempest.certify import publish
from mac_update_tempest.cli.common import tell
from mac_update_tempest.cli.main import EXIT_FAIL, EXIT_INCOMPLETE
from mac_update_tempest.report import bundle, swaps
from mac_update_tempest.report.model import Report

_ALL = "%Y%m%d-%H%M%S-all"  # sorts among the runs' own folders


@dataclass
class _Swapped:
    record: SwapRecord
    tolerance: Tolerance
    capture: bytes = b""
    console: bytes = b""
    folder: Path | None = None
    earlier: bool = False


class Reports:
    """Each node gets a bundle in the state folder when it ends, and the command one at its end."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._out: Path | None = args.out
        self._folder, self._as_json = args.state_dir / "reports", args.json
        self._swapped: dict[str, _Swapped] = {}
        self._unstarted: dict[str, str] = {}
        if self._out:
            bundle.check_destination(self._out)

    def add(self, record: SwapRecord, tolerance: Tolerance, capture: bytes, console: bytes) -> None:
        """Write the node's own bundle. The nodes' threads may call this side by side."""
        one = self._swapped[record.node] = _Swapped(record, tolerance, capture, console)
        try:
            publish.write(_report([one]), folder := self._new_folder(record.run_id))
            one.folder = folder
        except (InputError, OSError) as error:
            tell(f"{record.node}: its report could not be written: {explain(error)}")

    def add_earlier(self, record: SwapRecord, tolerance: Tolerance) -> None:
        """Take in a run of an earlier command, which has written the node's own bundle."""
        self._swapped[record.node] = _Swapped(record, tolerance, earlier=True)

    def add_unstarted(self, node: str, cause: str) -> None:
        """List a node as not started. `cause` ends the sentence "..., because"."""
        self._unstarted[node] = cause

    def finish(self, order: Sequence[str]) -> int:
        """Write and show the report of all the nodes, and return the exit status."""
        swapped = [self._swapped[node] for node in order if node in self._swapped]
        report = swaps.with_campaign(
            _report(swapped),
            [one.record.run_id for one in swapped if one.earlier],
            {node: self._unstarted[node] for node in order if node in self._unstarted},
        )
        alone = swapped and len(order) == 1 and not self._out
        folder = swapped[0].folder if alone else None
        try:
            if not folder:
                folder = self._out or self._new_folder(time.strftime(_ALL, time.gmtime()))
                self._keep_earlier(folder, order)
                publish.write(report, folder)
            return publish.show(report, folder, self._as_json)
        except (InputError, OSError) as error:
            # The nodes have been worked on, so this is no error of usage.
            tell(f"mac-update: the report could not be written: {explain(error)}")
        for record in (one.record for one in swapped):
            cause = f" ({record.error})" if record.error else ""
            tell(f"{record.node}: {record.verdict.value}{cause}; {record.node_state}")
        return EXIT_FAIL if report.verdict is Verdict.FAIL else EXIT_INCOMPLETE

    def _new_folder(self, name: str) -> Path:
        names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(2)))
        return next(self._folder / one for one in names if not (self._folder / one).exists())

    def _keep_earlier(self, folder: Path, nodes: Sequence[str]) -> None:
        """Copy a bundle that is about to be replaced, unless it is a pass of these same nodes."""
        if not (folder / bundle.RECORD).exists():
            return
        bundle.check_destination(folder)
        earlier = json.loads((folder / bundle.RECORD).read_bytes())
        covered = {swap["node"] for swap in earlier["swaps"]}
        if earlier["verdict"] != Verdict.PASS.value or not covered or covered - set(nodes):
            kept = shutil.copytree(folder, self._new_folder(f"earlier-{folder.resolve().name}"))
            tell(f"The report that was in {folder} is now in {kept}.")


def _report(swapped: Sequence[_Swapped]) -> Report:
    terms = {}
    if swapped:
        # This command's terms, if it made a run of its own.
        tolerance = min(swapped, key=lambda one: one.earlier).tolerance
        terms = {"release": tolerance.release, "strict": tolerance.strict}
    return publish.swap_report(
        [one.record for one in swapped],
        {one.record.run_id: one.capture for one in swapped},
        terms,
        {one.record.run_id: one.console for one in swapped},
    )
