"""From a run and a profile to a report. A test counts for what it showed, never for its absence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timezone

from hil import catalog
from hil.record import Outcome, SwapRecord, Verdict
from mac_update_tempest.certify import suite, swap_bundles
from mac_update_tempest.certify.attempts import Reader, judged_by
from mac_update_tempest.certify.profiles import CLOSEST_FIRST, Profile
from mac_update_tempest.certify.stream import Streams
from mac_update_tempest.certify.suite import Case
from mac_update_tempest.certify.swap_bundles import SwapBundle
from mac_update_tempest.evidence import CloudFacts
from mac_update_tempest.report import account, scrub
from mac_update_tempest.report import swaps as swap_reports
from mac_update_tempest.report.model import Attempt, Report, Result, Status, Waiver, count, worst

FIXTURE = re.compile(rf"(setUp|tearDown)(?:Class|Module) \({re.escape(suite.PACKAGE)}(.+)\)")
# Together these checks of a swap show that a Neutron port kept its address under the new MAC.
ADDRESS_KEPT = ("neutron-mac", "port-kept", "ping")


def judge(
    run: Streams,
    profile: Profile,
    cases: Sequence[Case],
    waivers: Mapping[str, Waiver] | None = None,  # by idempotent id
    today: date | None = None,
    release: str | None = None,  # to judge by, in place of the one that the run recorded
    bundles: Sequence[SwapBundle] = (),  # of swaps that were made outside Tempest
) -> Report:
    reader = Reader(profile.strict, run.entries, release)
    results = [
        _result(case, attempts, profile)
        for case, attempts in _attempts_by_case(run, cases, reader).items()
        # Our tests from outside the profile count if they ran: a failure is never hidden.
        if profile.covers(case) or any(one.status is not Status.NOT_SHOWN for one in attempts)
    ]
    given, checks = _given_swaps(bundles, reader, release)
    results = list(swap_bundles.stand_in(results, given))
    notes = list(_notes(run, bundles))
    if waivers:
        today = today or datetime.now(timezone.utc).date()
        results = [_waive(one, waivers.get(one.id), profile, today, notes) for one in results]
    swaps = {swap.run_id: swap for r in results for one in r.attempts for swap in one.swaps}
    cloud = _cloud(reader, release)
    every_swap = [*swaps.values(), *given]
    return Report(
        profile=profile.name,
        scope=profile.summary,
        results=[*results, *checks],
        swaps=every_swap,
        cloud=cloud,
        gaps=[
            *run.damage,
            *_mixed_clouds(reader.clouds),
            *(gap for swap in given for gap in swap_reports.gaps_of(swap)),
            *_unmet_parts(profile, cases, results, given),
            *_unmet_fidelity(profile, results, given),
            *_guessed_release(cloud, [*results, *checks]),
            *_resumed_swaps(profile, every_swap),
        ],
        notes=notes,
        inputs=[*run.inputs, *({"name": one.name, "sha256": one.digest} for one in bundles)],
        captures={**reader.captures, **{k: v for b in bundles for k, v in b.captures.items()}},
        consoles={**reader.consoles, **{k: v for b in bundles for k, v in b.consoles.items()}},
    )


def _given_swaps(
    bundles: Sequence[SwapBundle], reader: Reader, release: str | None
) -> tuple[list[SwapRecord], list[Result]]:
    """The bundles' swaps and their checks, judged on the same terms as the tests."""
    cloud = reader.clouds[0] if reader.clouds else CloudFacts()
    swap_bundles.require_same_cloud(bundles, cloud, release)
    tolerance = catalog.Tolerance(
        release or cloud.get("release", ""), cloud.get("backend"), reader.strict_run
    )
    judged = [
        swap_bundles.judged(judged_by(tolerance, swap) if release else swap, tolerance)
        for one in bundles
        for swap in one.swaps
    ]
    return [swap for swap, _ in judged], [check for _, checks in judged for check in checks]


def _cloud(reader: Reader, release: str | None) -> CloudFacts:
    cloud = reader.clouds[0] if reader.clouds else CloudFacts()
    if cloud and reader.enabled_interfaces:
        cloud = {
            **cloud,
            "network_interfaces": sorted(reader.run_interfaces),
            "untested_network_interfaces": sorted(
                reader.enabled_interfaces - reader.run_interfaces
            ),
        }
    if not release:
        return cloud
    recorded = f", in place of the run's {cloud['release']}" if cloud else ""
    return {**cloud, "release": release, "release_source": f"set by certify --release{recorded}"}


def _attempts_by_case(
    run: Streams, cases: Sequence[Case], reader: Reader
) -> dict[Case, list[Attempt]]:
    attempts: dict[Case, list[Attempt]] = defaultdict(list, {case: [] for case in cases})
    by_id = {case.id: case for case in cases}
    for entry in run.entries:
        attempt, test_id = reader.attempt(entry), scrub.text(entry.test_id)
        affected = []
        if fixture := FIXTURE.fullmatch(test_id):
            # One entry stands for the whole class, whose tests the stream then does not name.
            if entry.status == "success":
                continue
            affected = [case for case in attempts if case.name.startswith(fixture[2] + ".")]
            if fixture[1] == "tearDown":
                affected = [case for case in affected if attempts[case]]
            if affected and attempt.status is Status.FAIL:
                attempt = _failed_fixture(attempt, fixture[1])
        named = Case.from_test_id(test_id)
        for case in affected or [by_id.get(named.id, named)]:
            attempts[case].append(attempt)
    return attempts


def _failed_fixture(attempt: Attempt, stage: str) -> Attempt:
    """The attempt of each test whose class failed. After a failed set-up, nothing was tested."""
    if stage == "tearDown":
        return replace(attempt, message=f"Its class's tear-down failed: {attempt.message}")
    message = f"Its class's set-up failed: {attempt.message}"
    return replace(attempt, status=Status.INCOMPLETE, message=message)


def _deciding(attempts: Sequence[Attempt]) -> Attempt:
    """The last attempt with an outcome. Neither a skip nor a hang wipes out a failure."""
    ran = [one for one in attempts if one.status is not Status.NOT_SHOWN]
    ended = [one for one in ran if one.status is not Status.INCOMPLETE]
    if ended and ended[-1].status is Status.FAIL:
        return ended[-1]
    return (ran or attempts)[-1]


def _deciding_strictly(attempts: Sequence[Attempt]) -> Attempt:
    """The worst attempt, where one that needed a nudge gave no result. No rerun makes up for it."""
    judged = [_unless_nudged(one) for one in attempts]
    status = worst(one.status for one in judged)
    # Among equals, one that shows a deviation, and otherwise the last.
    equals = [one for one in reversed(judged) if one.status is status]
    deciding = next((one for one in equals if one.deviations), equals[0])
    if _harmless(status) or not attempts[-1].status.shown or attempts[-1].nudges:
        return deciding
    return replace(deciding, message=f"{deciding.message}\nStrict mode accepts no rerun.")


def _unless_nudged(attempt: Attempt) -> Attempt:
    if not (attempt.nudges and attempt.status.shown):
        return attempt
    message = f"{attempt.nudges[0].seen} Strict mode accepts no nudge."
    return replace(attempt, status=Status.INCOMPLETE, message=message)


def _result(case: Case, attempts: list[Attempt], profile: Profile) -> Result:
    core = profile.requires(case)
    last = _deciding(attempts or [Attempt(Status.INCOMPLETE, "It is missing from the results.")])
    if profile.strict and attempts:
        last = _deciding_strictly(attempts)
    status, message = last.status, last.message
    if status is Status.NOT_SHOWN and core:
        status, message = Status.INCOMPLETE, f"It is required, but was skipped: {message}"
    refused = any(seen.objection for seen in last.deviations) and not last.traceback
    return Result(
        id=case.id,
        name=case.name,
        proves=list(case.proves),
        status=status,
        message=message,
        core=core,
        needs=[feature for feature in case.needs if feature not in profile.features],
        summary=case.summary,
        attempts=attempts,
        deviations=last.deviations,
        only_deviates=status is Status.DEVIATION or refused,
        rerun=status.shown and any(not _harmless(one.status) for one in attempts),
        nudges=last.nudges,
    )


def _harmless(status: Status) -> bool:
    return status.shown or status is Status.NOT_SHOWN


def _waive(
    result: Result, waiver: Waiver | None, profile: Profile, today: date, notes: list[str]
) -> Result:
    if not waiver:
        return result
    if date.fromisoformat(waiver.expires) < today:
        notes.append(f"The waiver for {result.name} expired on {waiver.expires}.")
    elif _harmless(result.status):
        notes.append(f"The waiver for {result.name} was not needed.")
    elif profile.strict and (what := _never_waived_strictly(result)):
        notes.append(f"The waiver for {result.name} does not hold: strict waives no {what}.")
    else:
        return replace(result, status=Status.WAIVED, waiver=waiver)
    return result


def _never_waived_strictly(result: Result) -> str | None:
    """What any attempt of the test had that strict mode does not let pass."""
    if any(one.deviations for one in result.attempts):
        return "deviation"
    if any(one.nudges for one in result.attempts):
        return "nudge"
    return "rerun" if any(one.status.shown for one in result.attempts) else None


def _guessed_release(cloud: CloudFacts, results: list[Result]) -> Iterator[str]:
    """A gap for each deviation that is tolerated on only some of the cloud's possible releases."""
    tolerance = catalog.Tolerance(cloud.get("release", ""))
    tolerated = {seen.id for one in results for seen in one.deviations if not seen.objection}
    yield from filter(None, map(tolerance.doubt, sorted(tolerated & set(catalog.deviations()))))


def _resumed_swaps(profile: Profile, swaps: list[SwapRecord]) -> Iterator[str]:
    for swap in swaps:
        if profile.strict and swap.rerun:
            yield f"The swap on {swap.node} failed at first, and strict mode accepts no rerun."


def _unmet_parts(
    profile: Profile, cases: Sequence[Case], results: list[Result], given: list[SwapRecord]
) -> Iterator[str]:
    """A gap for each part of the profile that has no result. No skip or waiver fills it."""
    part_of = {case.id: case.part for case in cases}
    judged = {
        part_of.get(one.id) for one in results if one.status.shown or one.status is Status.FAIL
    }
    if given:
        judged.add("baremetal")
    for part, (_, title) in suite.PARTS.items():
        if part in profile.parts - judged:
            yield f"No {title} test gave a result."


def _unmet_fidelity(
    profile: Profile, results: list[Result], given: list[SwapRecord]
) -> Iterator[str]:
    if not profile.fidelity:
        return
    standing = (_deciding(result.attempts) for result in results if result.status.shown)
    made = [*(swap for one in standing for swap in one.swaps), *given]
    passed = [swap for swap in made if swap.verdict is Verdict.PASS]
    swaps = list(filter(_kept_an_address, passed))
    enough = CLOSEST_FIRST[: CLOSEST_FIRST.index(profile.fidelity) + 1]
    if not passed:
        yield "The profile demands a NIC swap, and none passed."
    elif not swaps:
        yield (
            "The profile demands a swap that kept a Neutron port's address, "
            f"and none passed all of these checks: {', '.join(ADDRESS_KEPT)}."
        )
    elif not any(account.observed_fidelity(swap) in enough for swap in swaps):
        had = " and ".join(sorted({account.observed_fidelity(swap).value for swap in swaps}))
        wanted = ", ".join(fidelity.value for fidelity in enough)
        caps = dict.fromkeys(filter(None, map(account.fidelity_cap, swaps)))
        demand = f"The swap was {had}, and the profile demands one of: {wanted}."
        if len(swaps) < len(passed):
            demand += " A swap that did not show that a port kept its address does not count."
        yield " ".join([demand, *caps])


def _kept_an_address(swap: SwapRecord) -> bool:
    passed = {check.name for check in swap.checks if check.outcome is Outcome.PASS}
    return passed.issuperset(ADDRESS_KEPT)


def _mixed_clouds(clouds: list[CloudFacts]) -> Iterator[str]:
    # A rerun may be told the release that the first run learnt.
    facts = [{k: v for k, v in cloud.items() if k != "release_source"} for cloud in clouds]
    distinct = [cloud for number, cloud in enumerate(facts) if cloud not in facts[:number]]
    if len(distinct) > 1:
        first, other = distinct[:2]
        differences = [
            f"{key} {first.get(key)} and {other.get(key)}"
            for key in {**first, **other}
            if first.get(key) != other.get(key)
        ]
        yield f"The results come from {len(distinct)} different clouds: {'; '.join(differences)}."


def _notes(run: Streams, bundles: Sequence[SwapBundle]) -> Iterator[str]:
    if run.foreign:
        failed = sum(status == "fail" for status in run.foreign.values())
        yield f"Not counted: {count(len(run.foreign), 'test')} of other suites ({failed} failed)."
    for one in bundles:
        yield from (f"Not counted, from {one.name}: {refusal}" for refusal in one.refusals)
