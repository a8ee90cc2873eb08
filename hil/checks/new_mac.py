"""Judge whether the new MACs are in the server, by witnesses outside the cloud's records."""

from hil.change import NicChange
from hil.checks import wire
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.record import Blame, CheckResult


def witnesses(seen: Observed, change: NicChange) -> list[str]:
    if not change.new or old_card_is_in(seen, change):
        return []
    shown = {
        "guest": seen.card_port(change.new),
        "wire": wire.sent_by(seen.events or (), change.new),
        # A BMC's list may be stale or partial, so it counts only if it has dropped the old MAC.
        "bmc": change.new in seen.bmc_macs and change.old not in seen.bmc_macs,
    }
    return [witness for witness, saw in shown.items() if saw]


def old_card_is_in(seen: Observed, change: NicChange) -> bool:
    """A standby NIC leaves the old one in the server, so the new one must be missing too."""
    return bool(seen.card_port(change.old)) and not seen.card_port(change.fitted)


def _judge(seen: Observed) -> CheckResult | None:
    return worst(_judge_nic(seen, change) for change in seen.changes) if seen.checked else None


def _judge_nic(seen: Observed, change: NicChange) -> CheckResult:
    if old_card_is_in(seen, change):
        message = f"the guest still has {change.old}, and not {change.new}: no card was changed"
        return NEW_MAC_SEEN.failed(Blame.LAB, message)
    if found := witnesses(seen, change):
        return NEW_MAC_SEEN.passed(f"{change.new} was seen by the {' and the '.join(found)}")
    if seen.interfaces is not None and change.interface:
        return NEW_MAC_SEEN.failed(Blame.LAB, f"the guest has no NIC with {change.new}")
    return NEW_MAC_SEEN.not_run(f"neither the guest, the wire nor the BMC showed {change.new}")


NEW_MAC_SEEN = Check("new-mac-seen", "nic-replacement", vital=True, judge=_judge)
CHECKS = (NEW_MAC_SEEN,)
