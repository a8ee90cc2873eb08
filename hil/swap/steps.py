"""The swap, and the way back. Each step looks before it acts, so a resumed run replays them all."""

import contextlib

from hil import guest
from hil.checks import results
from hil.errors import (
    BmcError,
    DeadlineExceeded,
    HilError,
    ShellError,
    SwapperError,
    Unavailable,
    WireError,
)
from hil.model import Fidelity, FittedNic
from hil.record import Sighting
from hil.swap import power, update, verify
from hil.swap.journal import Ending
from hil.swap.run import Run

# What the update alone can show. Any other check is measured again by a resumed run.
JUDGED_ONCE = (results.IRONIC_UPDATE.name, results.ADDRESS_PAIRS.name)
LAST_PING_TIMEOUT = 5


class NotWorking(HilError):
    """The swap is done, but the checks say that the server cannot go back into service."""


def go_forward(run: Run) -> None:
    run.record.checks = [check for check in run.record.checks if check.name in JUDGED_ONCE]
    # Maintenance comes before power, or Ironic's power sync could switch the server on again.
    run.step("maintenance-on", _enter_maintenance)
    run.step("power-off", _power_off)
    run.step("swap-nic", _swap_nic)
    if run.scenario.update_cloud:
        run.step("update-cloud", update.update_cloud)
    verifier = verify.Verifier(run)
    run.step("power-on", power.switch_on)
    run.step("check-server", verifier.check_server)
    run.step("check-cloud", verifier.check_cloud)
    if not verify.works(run):
        raise NotWorking("the server does not work with the new NIC")
    if run.scenario.swap_back and run.record.fidelity is not Fidelity.PHYSICAL:
        go_back(run)
    else:
        _decide(run, Ending.SWAPPED)


def go_back(run: Run) -> None:
    """Put the old NIC back, and see the server work. Raises where software cannot."""
    journal = run.journal
    journal.rolling_back = True
    if "swap-nic" in journal.begun:
        run.step("power-off", power.switch_off)
        run.step("restore-nic", _restore_nic)
        run.step("restore-cloud", update.reconcile_cloud)
    if "power-off" in journal.begun and run.baseline.was_on:
        if not journal.finished("power-off"):
            # A shutdown that was asked for may still come, so let it.
            run.step("settle-power", _settle_power)
        run.step("power-on", power.switch_on)
        run.step("check-restored", _see_it_work)
    _decide(run, Ending.RESTORED)


def leave_maintenance(run: Run) -> None:
    if run.owns_maintenance(run.cloud.node(run.baseline.node_uuid)):
        run.cloud.set_maintenance(run.baseline.node_uuid, None)


def _decide(run: Run, ending: Ending) -> None:
    # Ironic would switch it off anyway, and less gently, to match the state that it has on record.
    if not run.baseline.was_on and "power-on" in run.journal.begun:
        run.step("power-off", power.switch_off)
    run.journal.ending = ending
    run.journal.save()


def _enter_maintenance(run: Run) -> None:
    run.require_node()
    run.set_maintenance(f"replacing the NIC {run.old_mac}")
    run.record.node_state = "in maintenance"
    # A power change that Ironic had already begun would go on despite the maintenance.
    run.clock.wait_for(
        "Ironic to finish with the node",
        lambda: not run.require_node().busy_with,
        run.timeouts.cloud,
    )


def _power_off(run: Run) -> str:
    # The ping also fills the peer's ARP cache, as it would be filled in service.
    pings = (run.rig.ping(run.address) for _ in run.clock.attempts(LAST_PING_TIMEOUT))
    if run.baseline.answered and not run.journal.last_ping and any(pings):
        run.journal.last_ping = run.clock.wall()
        run.journal.save()
    return power.switch_off(run)


def _swap_nic(run: Run) -> str:
    journal, swapper = run.journal, run.rig.swapper
    if journal.fitted_mac:
        fitted = swapper.observe(run.job()) or FittedNic(run.fitted_mac, journal.fitted_link)
    else:
        _note_old_mac_on_wire(run)
        fitted = FittedNic(run.old_mac)
    if fitted.mac == run.old_mac:
        fitted = swapper.apply(run.job())
    if fitted.mac == run.old_mac:
        raise SwapperError(f"the server still has the old NIC, {run.old_mac}")
    journal.fitted_mac = run.record.new_mac = fitted.mac
    journal.fitted_link = dict(fitted.link)
    journal.save()
    # With its cords back in, a server may start by itself. It must not boot before the update.
    power.switch_off(run)
    return f"{run.old_mac} is now {fitted.mac}"


def _note_old_mac_on_wire(run: Run) -> None:
    """Evidence only. The server is off, so borrowing its MAC disturbs nothing."""
    if results.OLD_MAC_REFUSED in verify.expected_checks(run):
        with contextlib.suppress(WireError, ShellError):
            if offer := run.rig.observer().probe_dhcp(run.old_mac, verify.PROBE_TIMEOUT):
                run.record.before["wire"] = Sighting(run.old_mac, [offer])


def _restore_nic(run: Run) -> None:
    swapper = run.rig.swapper
    try:
        swapper.revert(run.job())
    except SwapperError:
        # The run may have died before it could note what the swapper had fitted.
        if (fitted := swapper.observe(run.job())) and fitted.mac != run.old_mac:
            run.journal.fitted_mac, run.journal.fitted_link = fitted.mac, dict(fitted.link)
        raise
    if (fitted := swapper.observe(run.job())) and fitted.mac != run.old_mac:
        raise SwapperError(f"the server still has {fitted.mac} after it was swapped back")
    run.journal.fitted_mac, run.journal.fitted_link = None, {}


def _settle_power(run: Run) -> str:
    try:
        return power.switch_off(run)
    except Unavailable:
        raise
    except (BmcError, DeadlineExceeded):
        return "it stayed on"


def _see_it_work(run: Run) -> str:
    if not run.baseline.answered:
        return "it was not seen working before the swap either"
    rig, address, timeout = run.rig, run.address, run.timeouts.boot
    rig.flush_peer_arp(address)
    run.clock.wait_for(f"{address} to answer ping", lambda: rig.ping(address), timeout)
    if shell := rig.guest(address, run.baseline.host_key):
        found = run.clock.wait_for("SSH", lambda: guest.interfaces(shell), timeout)
        if not guest.find_interface(found, run.port_mac):
            raise NotWorking(f"the server answers, but has no interface with {run.port_mac}")
    return f"{address} answers with the old NIC"
