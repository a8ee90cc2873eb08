"""Have the card changed. To undo that, have it changed back and tell the cloud."""

import contextlib
from dataclasses import replace

from hil.change import NicChange
from hil.drivers import technician
from hil.errors import HilError, SwapperError
from hil.model import FittedNic
from hil.swap import power
from hil.swap._technician_watch import TechnicianWatch
from hil.swap.probes import dhcp
from hil.swap.run import Run
from hil.swap.step import Step
from hil.swap.steps.update_cloud import RESTORE_CLOUD


def _swap(run: Run) -> str:
    swapper = run.swapper
    for change in run.changes:
        fitted = None
        if change.new:
            fitted = swapper.observe(run.job(change)) or FittedNic(change.new, change.link)
        if not fitted or fitted.mac == change.old:
            power.switch_off(run)
            if not any(one.new for one in run.changes):
                dhcp.probe_before(run)
            job = replace(run.job(change), clock=TechnicianWatch(run))
            fitted = run.claims.apply(swapper, job)
        _note(run, change, fitted)
        if not change.new:
            raise SwapperError(f"the server still has the old NIC, {change.old}")
    macs = [change.fitted for change in run.changes]
    if len(set(macs)) < len(macs):
        raise SwapperError(f"the swapper gave two NICs of the card one MAC: {', '.join(macs)}")
    # With its cords back in, a server may start by itself. It must not boot before the update.
    power.switch_off(run)
    run.state.alarm = None
    return ", ".join(f"{change.old} is now {change.new}" for change in run.changes)


def _note(run: Run, change: NicChange, fitted: FittedNic) -> None:
    changed = fitted.mac != change.old
    change.new, change.link = (fitted.mac, dict(fitted.link)) if changed else (None, {})
    run.record.new_mac = run.changes[0].new or run.record.new_mac
    run.journal.save()


def _describe(run: Run) -> list[str]:
    probe = "send a DHCP probe from the old MAC, to see that the capture host gets an offer"
    return [probe] * dhcp.probes_old_macs(run) + run.baseline.swapper_plan


def _cannot_undo(run: Run) -> str | None:
    run_id, directory = run.journal.run_id, run.journal.directory
    if technician.pending_request(directory):
        return (
            "only the technician can say which card is in and that the server is closed: "
            f"mac-update confirm {run_id} --mac MAC"
        )
    if getattr(run.swapper, "reverts", True) or not run.state.disturbed:
        return None
    if not any(_may_have_changed(run, change) for change in run.changes):
        return None
    if not technician.was_asked(directory):
        return "the swapper cannot put the old card back"
    return (
        "only a person can put the old card back. Once that is done, say so with "
        f"mac-update confirm {run_id} --mac {' '.join(change.old for change in run.changes)}"
    )


def _may_have_changed(run: Run, change: NicChange) -> bool:
    if fitted := run.swapper.observe(run.job(change)):
        return fitted.mac != change.old
    return run.record.swapper != "technician"


def _restore(run: Run) -> None:
    swapper = run.swapper
    power.switch_off(run)
    for change in run.changes:
        job = replace(run.job(change), timeout=run.timeouts.revert)
        try:
            run.claims.revert(swapper, job)
        except SwapperError:
            _note_what_is_in(run)
            raise
        if (fitted := swapper.observe(job)) and fitted.mac != change.old:
            _note_what_is_in(run)
            raise SwapperError(f"the server still has {fitted.mac} after it was swapped back")
        _note(run, change, FittedNic(change.old))
    run.state.alarm = None


def _note_what_is_in(run: Run) -> None:
    """The run may have died before it could note what the swapper had fitted."""
    for change in run.changes:
        with contextlib.suppress(HilError):
            if fitted := run.swapper.observe(run.job(change)):
                _note(run, change, fitted)


def _touched(run: Run) -> bool:
    return run.state.disturbed


SWAP_NIC = Step(
    "swap-nic",
    _swap,
    _describe,
    undo=(
        Step("power-off", power.switch_off, lambda run: ["shut the server down"], _touched),
        Step(
            "restore-nic",
            _restore,
            lambda run: ["put the old NIC back"],
            _touched,
            make_safe=RESTORE_CLOUD.make_safe,
        ),
        RESTORE_CLOUD,
    ),
    cannot_undo=_cannot_undo,
)
