"""Judge whether the new MACs are in the server, by witnesses outside the cloud's records."""

from hil.change import NicChange
from hil.checks import wire
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.record import CheckResult


def witnesses(seen: Observed, change: NicChange) -> list[str]:
    """Name who has seen, in the server, the MAC that the run takes to be fitted."""
    mac = change.fitted
    # A bond sends from one MAC, whichever cards its members are.
    sends_it = not change.bonded or bool(change.new)
    shown = {
        "guest": seen.card_port(mac),
        "wire": sends_it and wire.sent_by(seen.events or (), mac),
        "peer": sends_it and mac in seen.neighbours.values(),
        # A BMC's list may be stale or partial, so it counts only if it has dropped the old MAC.
        "bmc": mac in seen.bmc_macs and change.old not in seen.bmc_macs,
    }
    return [witness for witness, saw in shown.items() if saw]


def _judge(seen: Observed) -> CheckResult | None:
    changed = (change for change in seen.changes if change.new)
    return worst(_judge_nic(seen, change) for change in changed) if seen.checked else None


def _judge_nic(seen: Observed, change: NicChange) -> CheckResult:
    if found := witnesses(seen, change):
        return NEW_MAC_SEEN.passed(f"{change.new} was seen by the {' and the '.join(found)}")
    return NEW_MAC_SEEN.not_run(
        f"neither the guest, a peer, the wire nor the BMC showed {change.new}"
    )


NEW_MAC_SEEN = Check("new-mac-seen", "nic-replacement", judge=_judge)
CHECKS = (NEW_MAC_SEEN,)
