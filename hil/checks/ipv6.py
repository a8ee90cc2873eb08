"""Judge that the server has its IPv6 addresses: the same ones, or by SLAAC new ones."""

from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.record import Blame, CheckResult


def _in_use(seen: Observed) -> dict[str, str]:
    """Each IPv6 address that the server should have now, and how it got the one before."""
    found = {}
    for change, vif in seen.vifs:
        for before, now in change.addresses.items():
            if ":" in before and (before in (vif.in_use or ()) or before in vif.answering):
                found[now] = (vif.in_use or {}).get(before, "unknown")
            elif ":" in before and (now in seen.guest_addresses or now == seen.address):
                found[now] = "unknown"
    return found


def _applies(seen: Observed) -> str | None:
    if _in_use(seen):
        return None
    if unused := [ip for change, _ in seen.vifs for ip in change.addresses if ":" in ip]:
        return f"the server was not seen to use {', '.join(unused)}"
    return "no port has an IPv6 address"


def _judge(seen: Observed) -> CheckResult | None:
    if not (seen.checked and seen.answered_at):
        return None
    return worst(_judge_address(seen, *one) for one in _in_use(seen).items())


def _judge_address(seen: Observed, address: str, method: str) -> CheckResult:
    if seen.interfaces is None:
        if address not in seen.pinged:
            return IPV6.not_run(f"neither ping nor the guest showed {address}")
        return IPV6.passed(f"{address} answers ping")
    if address not in seen.guest_addresses:
        blame = Blame.GUEST if method == "static" or seen.baseline.pins else Blame.CLOUD
        return IPV6.failed(blame, f"the guest does not have {address}")
    how = seen.addressing.get(address, "unknown")
    return IPV6.passed(f"the guest has {address}" + ("" if how == "unknown" else f" ({how})"))


IPV6 = Check("ipv6-addresses", "ipv6", _applies, judge=_judge)
CHECKS = (IPV6,)
