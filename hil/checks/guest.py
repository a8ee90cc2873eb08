"""Judge what the server itself shows after a swap."""

from collections.abc import Mapping, Sequence

from hil.checks import results
from hil.model import Mac
from hil.record import Blame, CheckResult, Sighting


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
    if not held:
        return check.failed(Blame.GUEST, f"the guest has {mac}, but not {addresses[0]}")
    renamed = f" (it was {old_name})" if old_name and old_name not in names else ""
    return check.passed(f"the guest has {mac} on {names[0]}{renamed}, and {held[0]}")
