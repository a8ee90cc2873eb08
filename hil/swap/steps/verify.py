"""See whether the server works: from a peer, from inside, on the wire and through its BMC."""

from collections.abc import Iterator

from hil.checks import cloud as cloud_checks
from hil.errors import DeadlineExceeded, ShellError
from hil.protocols import Shell
from hil.record import Blame, Outcome
from hil.swap import learning
from hil.swap.probes import bmc, capture, dhcp, guest, reach
from hil.swap.run import Run, Step
from hil.swap.steps import binding

# A container shares its host's boot id, so the start of its first process counts too.
_WHICH_BOOT = ["sh", "-c", "cat /proc/sys/kernel/random/boot_id; cut -d' ' -f22 /proc/1/stat"]
_COMMAND_TIMEOUT = 30


def _await_address(run: Run) -> str:
    if not run.address:
        reach.await_any_packet(run)
        return ""
    return f"it answers at {run.address}" if reach.await_answer(run) else "it does not answer"


def _announce(run: Run) -> str:
    """Tell the server's peers its MAC. Until then they go on sending to the other card's."""
    announced = guest.announce(run) if guest.log_in(run) else []
    for address in run.seen.expected_pings():
        if address not in (*announced, run.address):
            capture.announce(run, address)
    # A bond that keeps its MAC has nothing to tell its peers.
    if not run.seen.announced_by and any(change.new and change.leads for change in run.changes):
        run.warn("the new MAC could not be announced, so peers keep the old one for a while")
    return run.seen.announced_by or ""


def _check_server(run: Run) -> None:
    seen = run.seen
    if seen.answered_at:
        if shell := guest.log_in(run):
            guest.examine(run, shell)
        reach.ping_the_rest(run)
        capture.hear_the_rest(run)
    capture.read(run)
    bmc.list_macs(run)
    learning.keep_learning(run)
    if seen.answered_at:
        dhcp.probe(run, server_off=False)
    if seen.restarted and (seen.ssh_failure or (run.address and not seen.answered_at)):
        bmc.keep_console(run)
    seen.checked = True


def _describe_checks(run: Run) -> Iterator[str]:
    if reach.flushes_first(run):
        yield "drop the peer's ARP entry for the server"
    addresses = "".join(f" and {address}" for address in run.addresses)
    yield f"check the server and the wire for the MAC{addresses}"
    if run.has_new_card and run.seen.forges:
        yield "once the old MAC is seen to have left, send DHCP probes from it"
    for name, argv in run.scenario.commands.items() if run.has_new_card else ():
        yield f"run {argv[0]} in the server, as the check {name}"


def _reboot(run: Run) -> str:
    """Have Nova reboot the instance, as its user will one day, and see it come back."""
    instance, seen = run.baseline.instance, run.seen
    if not (instance and run.watch.shell and run.cloud.instance(instance)):
        return "it takes a Nova instance and an ssh login"
    before = run.watch.shell.run(_WHICH_BOOT, _COMMAND_TIMEOUT).stdout

    def is_active() -> bool:
        now = run.clock.abandonable(lambda: run.cloud.instance(instance))
        return bool(now and now.status == "ACTIVE")

    run.write.reboot_instance(instance)
    blame = Blame.CLOUD
    try:
        limit = run.timeouts.shutdown + run.timeouts.power
        run.clock.wait_for("Nova to finish the reboot", is_active, limit, interval=1)
        blame = Blame.GUEST
        shell = _await_same_guest(run)
    except (DeadlineExceeded, ShellError) as error:
        seen.reboot_trouble = blame, f"after one more reboot: {error}"
        seen.lost_after_reboot = not reach.answers_now(run)
        return ""
    if shell.run(_WHICH_BOOT, _COMMAND_TIMEOUT).stdout == before:
        seen.reboot_trouble = Blame.CLOUD, "Nova reported a reboot, but the guest did not restart"
    seen.rebooted = True
    return ""


def _await_same_guest(run: Run) -> Shell:
    shell, tools = run.guest(), run.rig.drivers.tools
    assert shell
    had = run.seen.guest_addresses & set(run.addresses)
    macs = {mac for mac in run.fitted if run.seen.card_port(mac)}

    def is_whole() -> bool:
        found = tools.interfaces(shell)
        held = {address for interface in found for address in interface.addresses}
        return had <= held and macs <= {interface.own_mac for interface in found}

    run.clock.wait_for(f"the guest to have {', '.join(sorted(had))}", is_whole, run.timeouts.boot)
    return shell


def _check_cloud(run: Run) -> None:
    """Read the cloud. Only a binding may still be on its way: some wait for the server."""
    for _ in run.clock.attempts(run.timeouts.cloud, what="Neutron to show the bindings"):
        now = run.claims.look()
        run.seen.ironic_ports, run.seen.ports = now.ironic_ports, now.ports
        ports = ((change, vif.port, now.ports[vif.id]) for change, vif in run.seen.vifs)
        if all(
            binding.has_failed(after)
            or cloud_checks.binding_kept(before, after, change.link).outcome is Outcome.PASS
            for change, before, after in ports
        ):
            return


AWAIT_ADDRESS = Step(
    "await-address",
    _await_address,
    lambda run: [f"give it {run.timeouts.boot:g} s to answer"],
    lambda run: run.is_watched,
)
ANNOUNCE = Step(
    "announce",
    _announce,
    lambda run: ["announce its MAC to its peers, by gratuitous ARP and neighbour advertisement"],
    lambda run: run.scenario.announce and run.addresses and run.seen.answered_at,
)
CHECK_SERVER = Step("check-server", _check_server, _describe_checks, lambda run: run.is_watched)
REBOOT = Step(
    "reboot",
    _reboot,
    lambda run: ["have Nova reboot the instance, and see it come back"],
    lambda run: run.seen.reboot_wanted and run.seen.answered_at,
)
CHECK_CLOUD = Step(
    "check-cloud",
    _check_cloud,
    lambda run: ["check that the cloud has the card's MAC, and all else as it was"],
    lambda run: run.is_watched or run.journal.card_is_out,
)
