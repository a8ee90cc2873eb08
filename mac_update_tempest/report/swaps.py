"""The report of `mac-update swap`: each check of each swap stands where a test would."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hil.record import Outcome, SwapRecord, Verdict
from mac_update_tempest.report import account, scrub
from mac_update_tempest.report.model import Attempt, Occurrence, Report, Result, Status
from mac_update_tempest.version import build_version

STATUS = {
    Outcome.PASS: Status.PASS,
    Outcome.FAIL: Status.FAIL,
    Outcome.DEVIATION: Status.DEVIATION,
    Outcome.NOT_RUN: Status.INCOMPLETE,
}
_OWN_WORDS = ("run_id", "procedure", "fidelity", "declared_fidelity")
_IDS = {"checks": ("name", "requirement", "outcome", "blame", "deviation"), "steps": ("name",)}


def judge_swaps(
    records: Sequence[SwapRecord],
    captures: Mapping[str, bytes],
    cloud: Mapping[str, Any],
    consoles: Mapping[str, bytes] | None = None,
) -> Report:
    """Make the report of these swaps. Its verdict is the worst of theirs."""
    swaps = [scrubbed(record) for record in records]
    recorded = next((swap.cloud for swap in swaps if swap.cloud), {})
    return Report(
        profile=None,
        scope=f"NIC replacement on {', '.join(dict.fromkeys(s.node for s in swaps)) or 'no node'}.",
        results=[result for swap in swaps for result in results_of(swap)],
        swaps=swaps,
        cloud=scrub.data({"plugin": build_version(), **recorded, **cloud}),
        gaps=[gap for swap in swaps for gap in gaps_of(swap)] if swaps else ["No swap was run."],
        captures={capture_path(run_id): data for run_id, data in captures.items() if data},
        consoles={
            console_path(run_id): scrub.console(data)
            for run_id, data in (consoles or {}).items()
            if data
        },
    )


def with_campaign(report: Report, earlier: Sequence[str], unstarted: Mapping[str, str]) -> Report:
    """Mark the runs of earlier commands, and add the nodes that were not started, with causes."""
    causes = {scrub.text(node): scrub.text(cause) for node, cause in unstarted.items()}
    gaps = [f"{node} was not started, because {cause}." for node, cause in causes.items()]
    return replace(report, earlier=list(earlier), unstarted=causes, gaps=[*report.gaps, *gaps])


def scrubbed(record: SwapRecord) -> SwapRecord:
    """Mask a record's text. Our own ids stay, although a secret may be the same word."""
    stored = json.loads(json.dumps(record.to_json()))
    masked = scrub.data(stored)
    masked |= {key: stored[key] for key in _OWN_WORDS if _is_id(stored[key])}
    for key, ids in _IDS.items():
        for entry, original in zip(masked[key], stored[key], strict=True):
            entry |= {name: original[name] for name in ids if _is_id(original[name])}
    masked["worked_around"] = {
        name if _is_id(name) else scrub.text(name): scrub.text(done)
        for name, done in stored["worked_around"].items()
    }
    for moment in ("before", "after"):
        masked[moment] = {
            witness: scrub.data(seen) for witness, seen in stored[moment].items() if _is_id(witness)
        }
    return SwapRecord.from_json(masked)


def _is_id(value: object) -> bool:
    return bool(re.fullmatch(r"[a-z0-9-]+|not run", str(value)))


def capture_path(run_id: str) -> str:
    return f"captures/{_file_name(run_id)}.pcap"


def console_path(run_id: str) -> str:
    return f"consoles/{_file_name(run_id)}.txt"


def gaps_of(swap: SwapRecord) -> list[str]:
    """What keeps a swap that has no failure from passing."""
    incomplete = swap.verdict is Verdict.INCOMPLETE
    return [f"{swap.node}: {reason}" for reason in swap.shortfalls if incomplete]


def results_of(swap: SwapRecord, objections: Mapping[str, str] | None = None) -> Iterator[Result]:
    """Turn each check into a result. `objections` say why a deviation is not tolerated."""

    def result(name: str, requirement: str, attempt: Attempt) -> Result:
        name = f"{swap.node}: {name}"
        return Result(
            id=name,
            name=name,
            proves=[requirement],
            status=attempt.status,
            message=attempt.message,
            attempts=[attempt],
            deviations=attempt.deviations,
        )

    if swap.error:
        message = f"{swap.error}\nThe node is {swap.node_state}."
        yield result("procedure", "nic-replacement", Attempt(Status.FAIL, message))
    for check in swap.checks:
        seen = []
        if check.deviation:
            objection = (objections or {}).get(check.deviation, "this swap did not tolerate it")
            failed = check.outcome is Outcome.FAIL
            seen = [Occurrence(check.deviation, check.message, objection if failed else None)]
        chosen = check.skipped and check.outcome is Outcome.NOT_RUN
        status = Status.NOT_SHOWN if chosen else STATUS[check.outcome]
        yield result(
            check.name, check.requirement, Attempt(status, account.explain(check), deviations=seen)
        )


def _file_name(run_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", run_id)[:200]
