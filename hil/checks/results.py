"""The swap's checks by name, and the four ways in which one can end."""

from dataclasses import dataclass

from hil.catalog import Tolerance
from hil.record import Blame, CheckResult, Outcome


@dataclass(frozen=True)
class Check:
    name: str
    requirement: str

    def passed(self, message: str) -> CheckResult:
        return CheckResult(self.name, self.requirement, Outcome.PASS, message)

    def failed(self, blame: Blame, message: str) -> CheckResult:
        return CheckResult(self.name, self.requirement, Outcome.FAIL, message, blame)

    def not_run(self, reason: str) -> CheckResult:
        return CheckResult(self.name, self.requirement, Outcome.NOT_RUN, reason)

    def deviated(self, deviation: str, seen: str, tolerance: Tolerance) -> CheckResult:
        if objection := tolerance.objection(deviation):
            message = f"{seen}; this is the deviation {deviation}, but {objection}"
            return CheckResult(
                self.name, self.requirement, Outcome.FAIL, message, Blame.CLOUD, deviation
            )
        return CheckResult(self.name, self.requirement, Outcome.DEVIATION, seen, None, deviation)


IRONIC_UPDATE = Check("ironic-update", "nic-replacement")
ADDRESS_PAIRS = Check("address-pairs", "address-pairs")
IRONIC_MAC = Check("ironic-mac", "nic-replacement")
NEUTRON_MAC = Check("neutron-mac", "update")
PORT_KEPT = Check("port-kept", "update")
BINDING_KEPT = Check("binding-kept", "nic-replacement")
DHCP_LEASE = Check("dhcp-lease", "dhcp")
OLD_MAC_REFUSED = Check("old-mac-refused", "dhcp")
WIRE_MAC = Check("wire-mac", "nic-replacement")
PING = Check("ping", "nic-replacement")
SAME_MACHINE = Check("same-machine", "nic-replacement")
GUEST_MAC = Check("guest-mac", "nic-replacement")
OUTAGE = Check("outage", "nic-replacement")

# In the order of a report.
ALL = (
    IRONIC_UPDATE,
    ADDRESS_PAIRS,
    IRONIC_MAC,
    NEUTRON_MAC,
    PORT_KEPT,
    BINDING_KEPT,
    DHCP_LEASE,
    OLD_MAC_REFUSED,
    WIRE_MAC,
    PING,
    SAME_MACHINE,
    GUEST_MAC,
    OUTAGE,
)
