"""Start the server, with the probes watching."""

from hil.model import Power
from hil.swap import power
from hil.swap.probes import bmc, capture, dhcp
from hil.swap.run import Run
from hil.swap.step import Step


def begin_watching(run: Run, timeout: float) -> None:
    capture.begin(run)
    run.seen.address, run.seen.last_ping = run.address or None, run.journal.last_ping
    run.watch.began = run.clock.monotonic()
    run.watch.deadline = run.watch.began + timeout
    run.watch.old_mac_probes = dhcp.old_mac_probes(run)


def _power_on(run: Run) -> str:
    if run.seen.answered_at:
        return "it works as it is"
    # A boot that began before the cloud was ready would fail the checks through no fault of its.
    was_on = run.claims.power() is Power.ON
    if was_on:
        power.switch_off(run)
    begin_watching(run, run.timeouts.boot)
    run.seen.restarted = True
    power.switch_on(run)
    bmc.open_console(run)
    return "it was on, so it was restarted" if was_on else ""


def _applies(run: Run) -> bool:
    """A server that is to stay off is started only if something could then see its card."""
    return run.state.wanted_power is Power.ON or bool(run.address or run.rig.node.wire)


def _describe(run: Run) -> list[str]:
    return ["switch the server on, and record its serial console until it answers"]


POWER_ON = Step("power-on", _power_on, _describe, _applies)
