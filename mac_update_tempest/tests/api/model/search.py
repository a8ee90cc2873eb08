"""Run a sequence against the model, and shrink one that fails."""

import contextlib
import copy
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mac_update_tempest.tests.api.model import compare
from mac_update_tempest.tests.api.model.compare import Reading
from mac_update_tempest.tests.api.model.stage import Stage
from mac_update_tempest.tests.api.model.state import (
    Inapplicable,
    IronicCall,
    Model,
    NeutronCall,
    Observation,
    Plan,
    Resources,
    Step,
)
from mac_update_tempest.tests.api.neutron import Answer


class Cloud(Protocol):
    """What a sequence runs on. It speaks in the model's names."""

    stage: Stage

    def send(self, call: NeutronCall | IronicCall) -> Answer: ...

    def read(self) -> Reading:
        """All that the sequence has made."""

    def read_stage(self) -> Resources: ...

    def clear(self) -> None:
        """Delete all that the sequence has made."""


@dataclass
class Trial:
    steps: list[Step] = field(default_factory=list)  # those that were sent
    commands: list[str] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)  # about the last of them
    deviations: set[str] = field(default_factory=set)  # those seen and tolerated
    refused: bool = False  # the last step should have been accepted, and was not

    @property
    def failed_in_set_up(self) -> bool:
        """Whether the cloud refused a step, in a sequence that updates no port at all."""
        return self.refused and all(step.prepares for step in self.steps)


def run(cloud: Cloud, steps: Sequence[Step], tolerated: Callable[[str], bool]) -> Trial:
    """Send the steps, up to the first at which the cloud differs from the model."""
    result, model = Trial(), Model(cloud.stage)
    try:
        stage, before = cloud.read_stage(), cloud.read()
        model.resources = copy.deepcopy(before.resources)
        for step in steps:
            try:
                plan = step.plan(model)
            except Inapplicable:
                continue
            answer, after = cloud.send(plan.call), cloud.read()
            observed = Observation(after.resources, tolerated, result.deviations)
            result.steps.append(step)
            result.commands.append(plan.command + _remark(answer))
            result.complaints = list(_judge(model, plan, answer, observed, before, after))
            if result.complaints:
                result.refused = answer.status >= 400 and not plan.refusals
                return result
            model.resources, before = copy.deepcopy(after.resources), after
        # A change to these lasts, so one look finds it.
        result.complaints = list(compare.differences(stage, cloud.read_stage()))
        return result
    finally:
        cloud.clear()


def rehearse(model: Model, step: Step) -> bool:
    """Take the step in the model alone, as stock OpenStack would. False if it is left out."""
    try:
        plan = step.plan(model)
    except Inapplicable:
        return False
    refused = plan.refusals or any(status >= 400 for status, _ in plan.deviations)
    (plan.refused if refused else plan.accepted)(model, Observation())
    return True


def _judge(
    model: Model, plan: Plan, answer: Answer, observed: Observation, before: Reading, after: Reading
) -> Iterator[str]:
    accepted = answer.status < 400
    if not (not plan.refusals if accepted else answer.outcome in plan.refusals):
        deviation = plan.deviations.get(answer.outcome)
        if not (deviation and observed.tolerated(deviation)):
            wanted = " or ".join(sorted(f"{status} {error}" for status, error in plan.refusals))
            got = "it was accepted" if accepted else f"got {answer.status}: {answer.body}"
            yield f"expected {wanted or 'it to be accepted'}, but {got}"
            return
        observed.deviations.add(deviation)
    (plan.accepted if accepted else plan.refused)(model, observed)
    yield from compare.differences(model.resources, after.resources)
    # Ironic may unbind a port and bind it again before it refuses.
    touched = plan.touches if accepted or isinstance(plan.call, IronicCall) else ()
    # OVN writes to a virtual IP's port some time after a pair has come or gone.
    yield from compare.versions(before, after, {*touched, *model.virtual_ips})
    if accepted and plan.answer:
        yield from compare.response(plan.answer(model), answer.body)


def _remark(answer: Answer) -> str:
    status, error = answer.outcome
    return "" if status < 400 else f"    # {status} {error or ''}".rstrip()


def _guesses(failed: Trial) -> Iterator[list[Step]]:
    """Shorter sequences to try first: the steps that make, or name, what the failure names."""
    named = set(re.findall(r"\$([a-z]+\d+)", " ".join([*failed.commands[-1:], *failed.complaints])))
    earlier = list(zip(failed.steps, failed.commands, strict=True))[:-1]
    for pattern in (r"(?m)^(\w+)=", r"\b[a-z]+\d+\b"):
        kept = [step for step, command in earlier if named & set(re.findall(pattern, command))]
        if len(kept) < len(earlier):
            yield [*kept, failed.steps[-1]]


def shrink(failed: Trial, replay: Callable[[list[Step]], Trial], seconds: float) -> Trial:
    """The smallest failing run that is found in time. First steps go, then parts of steps."""
    best, deadline = failed, time.monotonic() + seconds

    def fails(steps: list[Step]) -> bool:
        nonlocal best
        if time.monotonic() >= deadline:
            raise TimeoutError
        attempt = replay(steps)
        if attempt.complaints:
            best = attempt
        return bool(attempt.complaints)

    with contextlib.suppress(TimeoutError):
        any(map(fails, _guesses(failed)))
        size = max(len(best.steps) - 2, 1)
        while size:
            # Back from the step that failed: early steps make the ports that later ones need.
            end = max(len(best.steps) - 1, 1)
            while end > 0:
                start = max(end - size, 0)
                fails(best.steps[:start] + best.steps[end:])
                end = min(start, len(best.steps) - 1)
            size = min(size, len(best.steps)) // 2
        index = 0
        while index < len(best.steps):
            steps = best.steps
            variants = ([*steps[:index], s, *steps[index + 1 :]] for s in steps[index].simpler())
            if not any(map(fails, variants)):
                index += 1
    return best
