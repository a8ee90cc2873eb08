"""Watch the server come back, and hand what is seen to the checks."""

from collections.abc import Callable, Sequence

from hil import guest
from hil.checks import cloud as cloud_checks
from hil.checks import guest as guest_checks
from hil.checks import results
from hil.checks import wire as wire_checks
from hil.errors import BmcError, DeadlineExceeded, HostKeyMismatch, ShellError, WireError
from hil.model import WireEvent
from hil.protocols import Observer, Shell
from hil.record import Blame, CheckResult, Outage, Outcome, Sighting
from hil.snapshot import addresses_of, mac_of
from hil.swap.run import Run

PROBE_TIMEOUT = 1
# One unanswered probe could be a lost packet.
SILENT_PROBES = 2
# A server that got no lease has had its time, and gets only this much more to answer.
LAST_CHANCE = 3
COMMAND_TIMEOUT = 120
WIRE_CHECKS = (results.DHCP_LEASE, results.OLD_MAC_REFUSED, results.WIRE_MAC)
# If none of these fails, and ping works, the node may go back into service.
VITAL = (
    results.IRONIC_MAC,
    results.NEUTRON_MAC,
    results.BINDING_KEPT,
    results.SAME_MACHINE,
    results.GUEST_MAC,
)


def expected_checks(run: Run) -> list[results.Check]:
    """Those that apply to this swap. One that is never measured ends as "not run"."""
    left_out = set(run.scenario.skip_checks)
    if not run.baseline.port.get("allowed_address_pairs"):
        left_out.add(results.ADDRESS_PAIRS.name)
    if not run.baseline.answered:
        left_out.add(results.OUTAGE.name)
    if mac_of(run.baseline.port) != run.old_mac:
        left_out.add(results.OLD_MAC_REFUSED.name)
    own = [_command_check(name) for name in run.scenario.commands]
    return [check for check in results.ALL if check.name not in left_out] + own


def works(run: Run) -> bool:
    outcomes = {check.name: check.outcome for check in run.record.checks}
    failed = any(outcomes.get(check.name) is Outcome.FAIL for check in VITAL)
    return outcomes.get(results.PING.name) is Outcome.PASS and not failed


class Verifier:
    """Made just before power-on, so that it misses no packet and counts no earlier one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._wanted = {check.name for check in expected_checks(run)}
        self._observer: Observer | None = None
        self._earlier = 0
        self._leased_at: float | None = None
        self._patience = run.timeouts.boot
        try:
            if self._wanted & {check.name for check in WIRE_CHECKS}:
                self._observer = run.rig.observer()
                self._earlier = len(self._observer.events())
        except (WireError, ShellError) as error:
            self._give_up_on_wire(error)

    def check_server(self, _: Run) -> None:
        self._on_wire(self._probe_old_mac)
        self._on_wire(self._watch_dhcp)
        if self._ping():
            self._ssh()
        self._on_wire(self._judge_senders)
        self._ask_bmc()

    def _report(self, result: CheckResult) -> None:
        if result.name in self._wanted:
            self._run.report(result)

    def _on_wire(self, look: Callable[[Observer], None]) -> None:
        try:
            if self._observer:
                look(self._observer)
        except WireError as error:
            self._give_up_on_wire(error)

    def _give_up_on_wire(self, error: Exception) -> None:
        self._observer = None
        for check in WIRE_CHECKS:
            if not self._run.reported(check.name):
                self._report(check.not_run(str(error)))

    def _events(self, observer: Observer) -> Sequence[WireEvent]:
        return observer.events()[self._earlier :]

    def _probe_old_mac(self, observer: Observer) -> None:
        """While the server boots, so that the control's use of its MAC disturbs nothing."""
        run = self._run
        if results.OLD_MAC_REFUSED.name not in self._wanted:
            return
        slowest = float(PROBE_TIMEOUT)

        def probe_control() -> str | None:
            nonlocal slowest
            start = run.clock.monotonic()
            if offer := observer.probe_dhcp(run.port_mac, PROBE_TIMEOUT):
                slowest = max(slowest, 3 * (run.clock.monotonic() - start))
            return offer

        def probe_old() -> str | None:
            offers = (observer.probe_dhcp(run.old_mac, slowest) for _ in range(SILENT_PROBES))
            return next(filter(None, offers), None)

        control = run.clock.settle(probe_control, bool, run.timeouts.lease)
        # DHCP servers learn of an update one by one, so an early offer is no failure yet.
        timeout = run.timeouts.lease if control else 0
        offered = run.clock.settle(probe_old, lambda offer: not offer, timeout)
        self._report(wire_checks.old_mac_refused(run.old_mac, offered, control))

    def _watch_dhcp(self, observer: Observer) -> None:
        run, mac = self._run, self._run.port_mac
        if results.DHCP_LEASE.name not in self._wanted:
            return
        for seen, timeout in (
            (wire_checks.requests_from, run.timeouts.boot),
            (wire_checks.leases_to, run.timeouts.lease),
        ):
            for _ in run.clock.attempts(timeout, interval=0.1):
                if seen(events := self._events(observer), mac):
                    break
            else:
                self._patience = LAST_CHANCE
                break
        self._report(wire_checks.dhcp_lease(events, mac, run.addresses, run.baseline.pins))

    def _judge_senders(self, observer: Observer) -> None:
        run, events = self._run, self._events(observer)
        result = wire_checks.wire_mac(events, run.port_mac, run.address)
        self._report(result)
        if result.outcome is Outcome.PASS:
            leased = {lease.address for lease in wire_checks.leases_to(events, run.port_mac)}
            run.record.after["wire"] = Sighting(run.port_mac, sorted(filter(None, leased)))

    def _ping(self) -> bool:
        run, address = self._run, self._run.address
        flushed = run.scenario.flush_peer_arp and run.rig.flush_peer_arp(address)
        try:
            run.clock.wait_for(
                f"{address} to answer ping", lambda: run.rig.ping(address), self._patience
            )
        except DeadlineExceeded as error:
            self._report(results.PING.failed(self._blame(), str(error)))
            return False
        now = run.clock.wall()
        self._report(results.PING.passed(f"{address} answers ping"))
        if run.journal.last_ping:
            self._on_wire(self._note_last_lease)
            stale = max(now - self._leased_at, 0) if self._leased_at and not flushed else None
            run.record.outage = Outage(run.journal.last_ping, now, stale)
            share = "" if stale is None else f", {stale:.1f} s of it after the server had its lease"
            seconds = run.record.outage.seconds
            self._report(results.OUTAGE.passed(f"a peer was cut off for {seconds:.1f} s{share}"))
        return True

    def _note_last_lease(self, observer: Observer) -> None:
        # The last, because the card's firmware may have taken one before the system did.
        if leases := wire_checks.leases_to(self._events(observer), self._run.port_mac):
            self._leased_at = leases[-1].time

    def _blame(self) -> Blame:
        """Whose fault it is that the server does not answer."""
        lease = self._run.reported(results.DHCP_LEASE.name)
        if lease and lease.blame:
            return lease.blame
        if self._run.baseline.pins:
            return Blame.GUEST
        return Blame.CLOUD if lease and lease.outcome is Outcome.PASS else Blame.LAB

    def _ssh(self) -> None:
        run = self._run
        if not (shell := run.rig.guest(run.address, run.baseline.host_key)):
            for check in (results.SAME_MACHINE, results.GUEST_MAC):
                self._report(check.not_run("the inventory has no ssh login for the server"))
            return
        try:
            found = run.clock.wait_for("SSH", lambda: guest.interfaces(shell), run.timeouts.boot)
        except (DeadlineExceeded, ShellError) as error:
            blame = Blame.LAB if isinstance(error, HostKeyMismatch) else Blame.GUEST
            self._report(results.SAME_MACHINE.failed(blame, str(error)))
            return
        pinned = run.rig.node.ssh.host_key if run.rig.node.ssh else None
        self._report(guest_checks.same_machine(run.baseline.host_key or pinned, shell.host_key))
        seen = {one.name: Sighting(one.mac, list(one.addresses)) for one in found}
        bonded = run.port_mac != run.fitted_mac
        self._report(
            guest_checks.guest_mac(
                seen, run.fitted_mac, run.addresses, run.baseline.interface, bonded
            )
        )
        if interface := guest.find_interface(found, run.port_mac):
            run.record.after["guest"] = seen[interface.name]
        for name, argv in run.scenario.commands.items():
            self._report(_run_command(shell, name, argv))

    def check_cloud(self, _: Run) -> None:
        run, before = self._run, self._run.baseline

        def judge() -> list[CheckResult]:
            nic, port = run.nic(), run.port()
            run.record.after["ironic"] = Sighting(nic.mac)
            run.record.after["neutron"] = Sighting(mac_of(port), addresses_of(port))
            return [
                cloud_checks.binding_kept(before.port, port, run.journal.fitted_link),
                cloud_checks.ironic_mac(before.nic, nic, run.fitted_mac),
                cloud_checks.neutron_mac(port, run.port_mac),
                cloud_checks.port_kept(before.port, port, run.port_mac),
            ]

        # Only the binding is still on its way: the port goes ACTIVE some time after the bind.
        for result in run.clock.settle(
            judge, lambda judged: judged[0].outcome is Outcome.PASS, run.timeouts.cloud
        ):
            self._report(result)

    def _ask_bmc(self) -> None:
        """Evidence only: BMCs leave cards out, or report the address that is burnt in."""
        run = self._run
        try:
            macs = run.rig.bmc.host_macs()
        except BmcError:
            return
        if seen := next((mac for mac in (run.fitted_mac, run.old_mac) if mac in macs), None):
            run.record.after["bmc"] = Sighting(seen)


def _command_check(name: str) -> results.Check:
    return results.Check(f"command {name}", "nic-replacement")


def _run_command(shell: Shell, name: str, argv: Sequence[str]) -> CheckResult:
    check = _command_check(name)
    try:
        done = shell.run(argv, COMMAND_TIMEOUT)
    except ShellError as error:
        return check.failed(Blame.GUEST, str(error))
    if done.status:
        output = (done.stderr or done.stdout).strip()[-300:]
        return check.failed(Blame.GUEST, f"{argv[0]} exited with status {done.status}: {output}")
    return check.passed(f"{argv[0]} succeeded")
