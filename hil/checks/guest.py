"""Judge what the server itself shows after a swap."""

from hil.change import NicChange
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.model import CommandResult
from hil.record import Blame, CheckResult

NO_LOGIN = "there is no ssh login for the server"
NO_ADDRESS = "no address of the server is within reach"


def command_check(name: str) -> Check:
    """Make the check for one of a scenario's own commands."""

    def judge(seen: Observed) -> CheckResult | None:
        if name not in seen.commands:
            return None
        program, done = seen.commands[name]
        if not isinstance(done, CommandResult):
            return check.failed(Blame.GUEST, done)
        if done.status:
            said = (done.stderr or done.stdout).strip()[-300:]
            return check.failed(Blame.GUEST, f"{program} exited with status {done.status}: {said}")
        return check.passed(f"{program} succeeded")

    check = Check(f"command {name}", "nic-replacement", judge=judge)
    return check


def _why_no_key(seen: Observed) -> str | None:
    if not seen.address:
        return NO_ADDRESS
    if seen.interfaces is not None and not seen.known_host_key:
        return "the server did not answer beforehand, and no host_key was given for it"
    return None if seen.has_login else f"{NO_LOGIN}, so there is no host key to compare"


def _judge_machine(seen: Observed) -> CheckResult | None:
    if seen.ssh_failure:
        return SAME_MACHINE.failed(*seen.ssh_failure)
    if seen.interfaces is None:
        return None
    if (seen.known_host_key or "").split()[:2] != (seen.host_key or "").split()[:2]:
        return SAME_MACHINE.failed(Blame.LAB, "another machine answers SSH: its host key differs")
    return SAME_MACHINE.passed("SSH works, and the host key is the same")


def _judge_macs(seen: Observed) -> CheckResult | None:
    if seen.checked and not seen.has_login:
        return GUEST_MAC.skipped(NO_LOGIN)
    if seen.interfaces is None:
        return None
    return worst(_judge_mac(seen, change) for change in seen.changes)


def _judge_mac(seen: Observed, change: NicChange) -> CheckResult:
    mac = change.fitted
    if not (port := seen.card_port(mac)):
        if change.bonded and mac != change.port_mac:
            return GUEST_MAC.not_run("the bond shows its own MAC on its members")
        found = ", ".join(f"{one.name} has {one.own_mac}" for one in seen.interfaces or ())
        return GUEST_MAC.failed(Blame.LAB, f"no interface of the guest has {mac}: {found}")
    if missing := seen.missing_addresses(change):
        return GUEST_MAC.failed(Blame.GUEST, f"the guest has {mac}, but not {', '.join(missing)}")
    if misplaced := seen.misplaced_addresses(change):
        return GUEST_MAC.failed(
            Blame.GUEST, f"the guest has {', '.join(misplaced)} on another port than {mac}"
        )
    renamed = "" if change.interface in (None, port.name) else f" (it was {change.interface})"
    held = [address for address in change.addresses.values() if address in seen.guest_addresses]
    return GUEST_MAC.passed(", and ".join([f"the guest has {mac} on {port.name}{renamed}", *held]))


def lost_link(seen: Observed, change: NicChange) -> str | None:
    """Say what the port had before the swap and has not now: its carrier, or its bond."""
    if not (port := seen.card_port(change.fitted)):
        return None
    if change.had_carrier and not port.up:
        return f"{port.name} ({change.fitted}) has no link, and had one before: check its cable"
    if change.master and not port.master:
        return f"{port.name} ({change.fitted}) is no longer a member of {change.master}"
    return None


def _why_no_links(seen: Observed) -> str | None:
    if any(change.had_carrier or change.master for change in seen.changes):
        return None
    return "no port of the card was seen to have a link before the swap"


def _judge_links(seen: Observed) -> CheckResult | None:
    if seen.interfaces is None:
        return None
    if lost := [cause for change in seen.changes if (cause := lost_link(seen, change))]:
        return LINKS_KEPT.failed(Blame.LAB, "; ".join(lost))
    return LINKS_KEPT.passed("each port has the link and the bond that it had")


def _judge_others(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    if seen.interfaces is None and not seen.bmc_macs:
        return OTHER_NICS.skipped("neither the guest nor the BMC lists the server's NICs")
    if gone := [other.old for other in seen.others if _has_left(seen, other)]:
        return OTHER_NICS.failed(
            Blame.LAB,
            f"Ironic has a port for {', '.join(gone)}, which is no longer in the server. If that "
            "was on the same card, confirm its new MAC too",
        )
    return OTHER_NICS.passed("no MAC of the node's other Ironic ports has left the server")


def _has_left(seen: Observed, other: NicChange) -> bool:
    if seen.interfaces is None:
        return other.old in seen.baseline.bmc_macs and other.old not in seen.bmc_macs
    if seen.card_port(other.old):
        return False
    if seen.baseline.answered:
        return other.interface is not None
    # With no look beforehand, the sign is a NIC in its place that Ironic knows nothing of.
    known = {mac for one in (*seen.changes, *seen.others) for mac in (one.fitted, one.port_mac)}
    makers = {change.fitted[:8] for change in seen.changes}
    return any(one.own_mac not in known and one.own_mac[:8] in makers for one in seen.interfaces)


SAME_MACHINE = Check(
    "same-machine", "nic-replacement", _why_no_key, vital=True, judge=_judge_machine
)
GUEST_MAC = Check(
    "guest-mac",
    "nic-replacement",
    lambda seen: None if seen.address else NO_ADDRESS,
    vital=True,
    judge=_judge_macs,
    skippable=True,
)
LINKS_KEPT = Check("links-kept", "nic-replacement", _why_no_links, vital=True, judge=_judge_links)
OTHER_NICS = Check(
    "other-nics",
    "nic-replacement",
    lambda seen: None if seen.others else "the node has no other Ironic port",
    vital=True,
    judge=_judge_others,
)
CHECKS = (SAME_MACHINE, GUEST_MAC, LINKS_KEPT, OTHER_NICS)
