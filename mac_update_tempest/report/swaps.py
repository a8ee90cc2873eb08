"""The report of `mac-update swap`: each check of each swap stands where a test would."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hil.record import CheckResult, Outcome, SwapRecord
from mac_update_tempest.report import scrub
from mac_update_tempest.report.model import Attempt, Finding, Report, Result, Status

STATUS = {
    Outcome.PASS: Status.PASS,
    Outcome.FAIL: Status.FAIL,
    Outcome.DEVIATION: Status.DEVIATION,
    Outcome.NOT_RUN: Status.INCOMPLETE,
}


def judge_swaps(
    records: Sequence[SwapRecord], captures: Mapping[str, bytes], cloud: Mapping[str, Any]
) -> Report:
    swaps = [SwapRecord.from_json(scrub.data(json.loads(json.dumps(r.to_json())))) for r in records]
    return Report(
        profile=None,
        scope=f"NIC replacement on {', '.join(dict.fromkeys(s.node for s in swaps)) or 'no node'}.",
        results=[result for swap in swaps for result in _results(swap)],
        swaps=swaps,
        cloud=scrub.data(dict(cloud)),
        gaps=[] if swaps else ["No swap was run."],
        captures={capture_path(run_id): data for run_id, data in captures.items() if data},
    )


def capture_path(run_id: str) -> str:
    return f"captures/{re.sub(r'[^A-Za-z0-9_-]', '_', run_id)}.pcap"


def explain(check: CheckResult) -> str:
    return check.message + (f" (the {check.blame.value}'s fault)" if check.blame else "")


def _results(swap: SwapRecord) -> Iterator[Result]:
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
    elif not swap.checks:
        yield result(
            "procedure", "nic-replacement", Attempt(Status.INCOMPLETE, "No check was run.")
        )
    for check in swap.checks:
        objection = "this swap did not tolerate it" if check.outcome is Outcome.FAIL else None
        seen = [Finding(check.deviation, check.message, objection)] if check.deviation else []
        attempt = Attempt(STATUS[check.outcome], explain(check), deviations=seen)
        yield result(check.name, check.requirement, attempt)
