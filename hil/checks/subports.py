"""Judge that the subports of a trunk which had their parent's MAC still have it."""

from hil.checks import cloud
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.record import Blame, CheckResult, Outcome
from hil.snapshot import subports_of


def _applies(seen: Observed) -> str | None:
    for change, vif in seen.vifs:
        if change.subports or change.old in subports_of(vif.port).values():
            return None
    return "no trunk subport has the old MAC"


def _judge(seen: Observed) -> CheckResult | None:
    if not seen.ports:
        return None
    parts = [
        SUBPORTS.failed(Blame.CLOUD, f"the subport {port_id} still has {mac}")
        for change, vif in seen.vifs
        for port_id, mac in subports_of(seen.ports[vif.id]).items()
        if mac == change.old != change.port_mac
    ]
    for change in seen.changes:
        for port_id in change.subports.keys() & seen.ports.keys():
            before, after = change.subports[port_id].port, seen.ports[port_id]
            judged = (
                cloud.neutron_mac(after, change.port_mac),
                cloud.port_kept(before, after, change.port_mac),
                cloud.binding_kept(before, after, change.link),
            )
            wrong = "; ".join(one.message for one in judged if one.outcome is Outcome.FAIL)
            parts.append(
                SUBPORTS.failed(Blame.CLOUD, f"the subport {port_id}: {wrong}")
                if wrong
                else SUBPORTS.passed(f"the subport {port_id} has {change.port_mac}, and all else")
            )
    return worst(parts) or SUBPORTS.passed("no subport has the old MAC")


SUBPORTS = Check("subports", "nic-replacement", _applies, vital=True, judge=_judge)
CHECKS = (SUBPORTS,)
