"""Judge that the server survives one more reboot. An edit of its settings may hold for one only."""

from hil.checks.observed import Observed
from hil.checks.results import Check
from hil.record import CheckResult


def _applies(seen: Observed) -> str | None:
    return None if seen.reboot_wanted else "the scenario asks for no reboot through Nova"


def _judge(seen: Observed) -> CheckResult | None:
    if seen.reboot_trouble:
        return REBOOT.failed(*seen.reboot_trouble)
    if seen.rebooted:
        return REBOOT.passed("Nova rebooted it, and it came back with its MACs and addresses")
    if seen.checked and seen.answered_at:
        return REBOOT.not_run("it takes a Nova instance and an ssh login")
    return None


REBOOT = Check("reboot", "nic-replacement", _applies, vital=True, judge=_judge)
CHECKS = (REBOOT,)
