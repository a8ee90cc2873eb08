"""Swap a NIC with the user's own commands."""

from collections.abc import Mapping, Sequence
from typing import Any

from hil.drivers.hooks import ARGV, FIDELITY, check_options, require_program, run_hook, unexpected
from hil.errors import InputError, SwapperError
from hil.model import Fidelity, FittedNic, Mac
from hil.protocols import SwapJob
from hil.secret import redact

COMMANDS = ("apply", "observe", "revert")
OPTIONS = {**dict.fromkeys(COMMANDS, ARGV), "fidelity": FIDELITY}


class CommandSwapper:
    def __init__(self, options: Mapping[str, Any]) -> None:
        check_options("command", options, OPTIONS, required=["apply"])
        self._commands = {name: tuple(options[name]) for name in COMMANDS if name in options}
        self.fidelity = Fidelity(options.get("fidelity", Fidelity.VIRTUAL))
        self.reverts = "revert" in self._commands

    def plan(self, job: SwapJob) -> Sequence[str]:
        for name, argv in self._commands.items():
            require_program(name, argv)
        wanted = job.nic.spare_mac or "the MAC that it reports"
        # Only the program is named: plans are logged, and arguments may be private.
        return [f"run {self._commands['apply'][0]} to replace {job.nic.mac} with {wanted}"]

    def apply(self, job: SwapJob) -> FittedNic:
        before = self.observe(job)
        if before and before.mac != job.nic.mac:
            if job.nic.spare_mac in (None, before.mac):
                return before  # an interrupted run got this far
            raise unexpected(job, before.mac)
        printed = _last_mac(run_hook(job, "apply", self._commands["apply"], {}))
        after = self.observe(job)
        mac = after.mac if after else printed or job.nic.spare_mac
        if not mac:
            raise SwapperError(
                "the new MAC is unknown: print it as the apply command's last line, "
                "or give an observe command or a spare_mac"
            )
        if mac == job.nic.mac:
            raise SwapperError(f"the apply command succeeded, but {mac} is still fitted")
        return FittedNic(mac)

    def observe(self, job: SwapJob) -> FittedNic | None:
        if "observe" not in self._commands:
            return None
        output = run_hook(job, "observe", self._commands["observe"], {}, changes=False)
        if not (mac := _last_mac(output)):
            raise SwapperError(
                "the observe command's last line must be the fitted MAC, "
                f"but it printed {redact(output)[-200:]!r}"
            )
        return FittedNic(mac)

    def revert(self, job: SwapJob) -> None:
        if self.observe(job) == FittedNic(job.nic.mac):
            return
        if "revert" not in self._commands:
            raise SwapperError(f"there is no revert command: put {job.nic.mac} back by hand")
        run_hook(job, "revert", self._commands["revert"], {})
        if (after := self.observe(job)) and after.mac != job.nic.mac:
            raise SwapperError(f"the revert command succeeded, but {after.mac} is still fitted")


def _last_mac(output: str) -> Mac | None:
    last = output.strip().rpartition("\n")[2].strip()
    # A job number or a time stamp of twelve digits would also read as a MAC.
    if last.isdigit():
        return None
    try:
        return Mac(last)
    except InputError:
        return None
