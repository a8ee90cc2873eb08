"""Judge what the server itself shows after a swap."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hil.change import NicChange
from hil.checks import results
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.model import CommandResult, Mac
from hil.record import Blame, CheckResult, Outcome, Sighting

NO_LOGIN = "the inventory has no ssh login for the server"
NO_ADDRESS = "no address of the server is known"


def same_machine(key_before: str | None, key_after: str | None) -> CheckResult:
    check = results.SAME_MACHINE
    if not key_before:
        return check.not_run("SSH works, but no host key is known from before the swap")
    if key_before.split()[:2] != (key_after or "").split()[:2]:
        return check.failed(Blame.LAB, "another machine answers SSH: its host key differs")
    return check.passed("SSH works, and the host key is the same")


def guest_mac(
    interfaces: Mapping[str, Sighting],
    mac: Mac,
    addresses: Sequence[str],
    old_name: str | None,
    bonded: bool,
) -> CheckResult:
    """`interfaces` is by name. A name may change with the card, so only the MAC identifies it."""
    check = results.GUEST_MAC
    names = [name for name, seen in interfaces.items() if seen.mac == mac]
    if not names and bonded:
        return check.not_run("a bond shows its own MAC on its members, so the card is not seen")
    if not names:
        found = ", ".join(f"{name} has {seen.mac}" for name, seen in interfaces.items())
        return check.failed(Blame.LAB, f"no interface of the guest has {mac}: {found}")
    # The address may be on a bridge, a bond or a VLAN above the card.
    held = [ip for seen in interfaces.values() for ip in seen.addresses if ip in addresses]
    if addresses and not held:
        return check.failed(Blame.GUEST, f"the guest has {mac}, but not {addresses[0]}")
    renamed = f" (it was {old_name})" if old_name and old_name not in names else ""
    return check.passed(", and ".join([f"the guest has {mac} on {names[0]}{renamed}", *held]))


def command_check(name: str) -> Check:
    """The check for one of a scenario's own commands."""

    def judge(seen: Observed) -> CheckResult | None:
        if name not in seen.commands:
            return check.not_run(NO_LOGIN) if seen.checked and not seen.has_login else None
        program, done = seen.commands[name]
        if not isinstance(done, CommandResult):
            return check.failed(Blame.GUEST, done)
        if done.status:
            said = (done.stderr or done.stdout).strip()[-300:]
            return check.failed(Blame.GUEST, f"{program} exited with status {done.status}: {said}")
        return check.passed(f"{program} succeeded")

    check = Check(f"command {name}", "nic-replacement", judge=judge)
    return check


def _can_log_in(seen: Observed) -> str | None:
    if not seen.address:
        return NO_ADDRESS
    if seen.adopted and seen.interfaces is not None and not seen.known_host_key:
        return "the card was in already, and the inventory has no host_key to compare with"
    return None if seen.has_login else f"{NO_LOGIN}, so there is no host key to compare"


def _judge_machine(seen: Observed) -> CheckResult | None:
    if seen.ssh_failure:
        return results.SAME_MACHINE.failed(*seen.ssh_failure)
    return None if seen.interfaces is None else same_machine(seen.known_host_key, seen.host_key)


def _judge_guest(seen: Observed) -> CheckResult | None:
    if seen.checked and not seen.has_login:
        return results.GUEST_MAC.not_run(NO_LOGIN)
    return None if seen.interfaces is None else worst(_nic(seen, one) for one in seen.changes)


def _nic(seen: Observed, change: NicChange) -> CheckResult:
    # A bond's member shows the bond's MAC, and has its own as the permanent one.
    own = seen.card_port(change.fitted)
    by_name = {
        one.name: Sighting(change.fitted if one is own else one.mac, list(one.addresses))
        for one in sorted(seen.interfaces or (), key=lambda one: one is not own)
    }
    needed = seen.needed_addresses(change)
    known = change.vif is not None and change.vif.in_use is not None
    # Unless the guest was seen beforehand, any one of the port's addresses will do.
    wanted = needed if known else list(change.addresses.values())
    bonded = bool(change.nic and change.nic.group) and change.fitted != change.port_mac
    result = guest_mac(by_name, change.fitted, wanted, change.interface, bonded)
    if result.outcome is Outcome.PASS and (lost := sorted(set(needed) - seen.guest_addresses)):
        message = f"the guest has {change.fitted}, but not {', '.join(lost)}"
        return results.GUEST_MAC.failed(Blame.GUEST, message)
    return result


CHECKS = (
    replace(results.SAME_MACHINE, applies=_can_log_in, vital=True, judge=_judge_machine),
    replace(
        results.GUEST_MAC,
        applies=lambda seen: None if seen.address else NO_ADDRESS,
        vital=True,
        judge=_judge_guest,
        skippable=True,
    ),
)
