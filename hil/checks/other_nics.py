"""Judge that no other Ironic port of the node lost its MAC along with the card."""

from hil.checks.observed import Observed
from hil.checks.results import Check
from hil.model import Mac
from hil.record import Blame, CheckResult


def _applies(seen: Observed) -> str | None:
    return None if seen.other_macs else "the node has no other Ironic port"


def _judge(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    if seen.interfaces is None and not seen.bmc_macs:
        return OTHER_NICS.skipped("neither the guest nor the BMC lists the server's NICs")
    if gone := [mac for mac in seen.other_macs if _vanished(seen, Mac(mac))]:
        return OTHER_NICS.failed(
            Blame.LAB,
            f"Ironic has a port for {', '.join(gone)}, which is no longer in the server. If that "
            "was on the same card, list it in the inventory with the same slot",
        )
    return OTHER_NICS.passed("no MAC of the node's other Ironic ports has left the server")


def _vanished(seen: Observed, mac: Mac) -> bool:
    if seen.interfaces is None:
        return "bmc" in seen.other_macs[mac] and mac not in seen.bmc_macs
    if seen.card_port(mac):
        return False
    if seen.answered_before:
        return "guest" in seen.other_macs[mac]
    # With no look beforehand, the sign is a NIC in its place that Ironic knows nothing of.
    known = {*seen.other_macs, *(one for c in seen.changes for one in (c.fitted, c.port_mac))}
    makers = {change.fitted[:8] for change in seen.changes}
    macs = {one.permanent_mac or one.mac for one in seen.interfaces}
    return any(other not in known and other[:8] in makers for other in macs)


OTHER_NICS = Check("other-nics", "nic-replacement", _applies, vital=True, judge=_judge)
CHECKS = (OTHER_NICS,)
