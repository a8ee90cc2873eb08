"""Watch the server come back: from a peer, from inside, on the wire and through its BMC."""

from collections.abc import Iterator

from hil.swap.probes import bmc, capture, dhcp, guest, reach
from hil.swap.run import Run
from hil.swap.step import Step


def _check(run: Run) -> None:
    seen = run.seen
    if reach.await_answer(run):
        if shell := guest.log_in(run):
            guest.examine(run, shell)
        reach.ping_the_rest(run)
        _await_other_leases(run)
    elif not run.address:
        reach.await_any_packet(run)
    for _ in run.watch.old_mac_probes:
        run.heed_correction()
    capture.read(run)
    bmc.list_macs(run)
    if seen.restarted and (seen.ssh_failure or (run.address and not seen.answered_at)):
        bmc.keep_console(run)
    seen.checked = True


def _await_other_leases(run: Run) -> None:
    for _ in run.clock.attempts(run.timeouts.lease if run.seen.restarted else 0):
        capture.read(run)
        if not dhcp.unleased(run):
            return


def _describe(run: Run) -> Iterator[str]:
    if run.scenario.flush_peer_arp:
        yield "drop the peer's ARP entry for the server"
    addresses = "".join(f" and {address}" for address in run.addresses)
    yield f"check the server and the wire for the new MAC{addresses}"
    for name, argv in run.scenario.commands.items():
        yield f"run {argv[0]} in the server, as the check {name}"


CHECK_SERVER = Step("check-server", _check, _describe)
