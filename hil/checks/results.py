"""What a check is, and the ways in which one can end."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hil.catalog import Tolerance
from hil.checks.observed import Observed
from hil.record import Blame, CheckResult, Outcome


@dataclass(frozen=True)
class Check:
    name: str
    requirement: str
    # Why it does not apply to this run, or None if it does.
    applies: Callable[[Observed], str | None] = field(default=lambda seen: None, compare=False)
    vital: bool = field(default=False, compare=False)  # if it fails, the node is held for a person
    # None while what it needs has not been observed.
    judge: Callable[[Observed], CheckResult | None] = field(
        default=lambda seen: None, compare=False
    )
    skippable: bool = field(default=False, compare=False)  # a scenario may leave it out

    def passed(self, message: str) -> CheckResult:
        return CheckResult(self.name, self.requirement, Outcome.PASS, message)

    def failed(self, blame: Blame, message: str) -> CheckResult:
        return CheckResult(self.name, self.requirement, Outcome.FAIL, message, blame)

    def not_run(self, reason: str) -> CheckResult:
        return CheckResult(self.name, self.requirement, Outcome.NOT_RUN, reason)

    def skipped(self, reason: str) -> CheckResult:
        return dataclasses.replace(self.not_run(reason), skipped=True)

    def deviated(self, deviation: str, seen: str, tolerance: Tolerance) -> CheckResult:
        result = CheckResult(
            self.name, self.requirement, Outcome.DEVIATION, seen, deviation=deviation, seen=seen
        )
        if objection := tolerance.objection(deviation):
            message = f"{seen}; this is the deviation {deviation}, but {objection}"
            return dataclasses.replace(
                result, outcome=Outcome.FAIL, message=message, blame=Blame.CLOUD
            )
        return result


def worst(parts: Iterable[CheckResult | None]) -> CheckResult | None:
    """Make one result for a card from one for each of its NICs. None if any is still missing."""
    found = list(parts)
    known = [part for part in found if part]
    if not known or len(known) < len(found):
        return None

    def gravity(part: CheckResult) -> tuple[bool, ...]:
        failed, unmeasured = part.outcome is Outcome.FAIL, part.outcome is Outcome.NOT_RUN
        # A deviation that is not tolerated must not hide a failure of another kind.
        new = failed and not part.deviation
        return new, failed, unmeasured and not part.skipped, bool(part.deviation), unmeasured

    first = max(known, key=gravity)
    alike = [part.message for part in known if gravity(part) == gravity(first)]
    return dataclasses.replace(first, message="; ".join(dict.fromkeys(alike)))
