"""Every check of a swap, in the order of a report, and how they come to be judged."""

import functools
from collections.abc import Collection, Iterable, Sequence
from importlib import metadata

from hil import catalog
from hil.checks import cloud, guest, ipv6, new_mac, reach, reboot, subports, wire
from hil.checks.observed import Observed
from hil.checks.results import Check
from hil.errors import InputError
from hil.record import Blame, CheckResult

PLUGIN_GROUP = "mac_update.checks"
NOT_REACHED = "the swap did not get that far"

BUILT_IN = (
    *cloud.CHECKS,
    *subports.CHECKS,
    *wire.CHECKS,
    *ipv6.CHECKS,
    *reach.CHECKS,
    *guest.CHECKS,
    *new_mac.CHECKS,
    *reboot.CHECKS,
)


@functools.cache
def all_checks() -> Sequence[Check]:
    """The built-in checks, then those of installed packages."""
    checks = {check.name: check for check in BUILT_IN}
    for entry in metadata.entry_points(group=PLUGIN_GROUP):
        what = f"the check {entry.name!r} ({entry.value})"
        try:
            check = entry.load()
        except Exception as error:
            raise InputError(f"{what} could not be loaded: {error!r}") from error
        if not isinstance(check, Check) or check.requirement not in catalog.requirements():
            raise InputError(f"{what} must be a Check that names one of the requirements")
        if checks.setdefault(check.name, check) is not check:
            raise InputError(f"{what} takes the name of another check, {check.name}")
    return tuple(checks.values())


def with_commands(names: Iterable[str]) -> list[Check]:
    return [*all_checks(), *map(guest.command_check, names)]


def judge(
    checks: Iterable[Check], seen: Observed, skipped: Collection[str]
) -> tuple[list[CheckResult], dict[str, str]]:
    """A result for each check that applies, and for each other the reason why it does not."""
    found, inapplicable = [], {}
    for check in checks:
        try:
            if reason := check.applies(seen):
                inapplicable[check.name] = reason
            elif check.name in skipped:
                found.append(check.skipped("the scenario skips it"))
            else:
                found.append(check.judge(seen) or check.not_run(NOT_REACHED))
        except Exception as error:  # A package's broken check must not cost the node its record.
            found.append(check.failed(Blame.LAB, f"the check itself broke: {error!r}"))
    return found, inapplicable
