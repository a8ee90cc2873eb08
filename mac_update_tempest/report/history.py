"""Requirements and deviations across several bundles: one column for each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil import catalog
from hil.record import Verdict
from mac_update_tempest.report import stored
from mac_update_tempest.report.model import Status, modifications

FORMAT_VERSION = 1
UNTESTED = "not tested"


@dataclass(frozen=True)
class Column:
    bundle: str
    release: str
    backend: str
    profile: str
    day: str
    verdict: str
    remarks: list[str]


@dataclass(frozen=True)
class Row:
    id: str
    text: str
    cells: list[str]
    severity: str = ""

    @property
    def changes(self) -> bool:
        return len(set(self.cells) - {UNTESTED}) > 1


@dataclass(frozen=True)
class History:
    columns: list[Column]
    requirements: list[Row]
    deviations: list[Row]  # worst first


@dataclass(frozen=True)
class _Run:
    column: Column
    created: str
    requirements: dict[str, tuple[str, str]]  # by id: the text, and the status
    deviations: dict[str, tuple[str, str]]
    sought: set[str]  # the names of the tests that ran to their end
    seen_by: dict[str, set[str]]  # for each deviation, the tests that saw it


def read(folders: Sequence[Path], allowed_signers: Path | None = None) -> History:
    """Verify the bundles, and order them by release and then by the time of the run."""
    runs = []
    for folder in dict.fromkeys(folders):
        with stored.record_of(folder, "drawn", allowed_signers) as record:
            runs.append(_run(folder, record))
    runs.sort(key=lambda run: (_place(run.column.release), run.column.day, run.created))
    return History([run.column for run in runs], _requirements(runs), _deviations(runs))


def _run(folder: Path, record: dict[str, Any]) -> _Run:
    cloud, results = record["cloud"], record["results"]
    waived = sum(result["status"] == Status.WAIVED for result in results)
    column = Column(
        bundle=folder.resolve().name,
        release=str(cloud.get("release") or "unknown"),
        backend=str(cloud.get("backend") or ""),
        profile=str(record["profile"] or "swap"),
        day=(record.get("tested") or [record["created"]])[0][:10],
        verdict=Verdict(record["verdict"]).value,
        remarks=[*modifications(cloud), *([f"{waived} waived"] if waived else [])],
    )
    return _Run(
        column,
        str(record["created"]),
        {
            str(row["id"]): (str(row["text"]), Status(row["status"]).value)
            for row in record["requirements"]
            if row["tests"] and row["status"] != Status.NOT_SHOWN
        },
        {
            str(one["id"]): (str(one["effect"]), "fail" if one["objection"] else "seen")
            for one in record["deviations"]
        },
        {result["name"] for result in results if Status(result["status"]).shown},
        {one["id"]: set(one["seen"]) for one in record["deviations"]},
    )


def _place(release: str) -> tuple[list[str], int]:
    """A key that sorts "older than X" before X, and "newer than X" after it."""
    side = 1 if "newer" in release else -1 if "older" in release else 0
    return re.findall(r"\d{4}\.\d", release), side


def _requirements(runs: Sequence[_Run]) -> list[Row]:
    texts = {name: text for run in runs for name, (text, _) in run.requirements.items()}
    return [
        Row(name, texts[name], [run.requirements.get(name, ("", UNTESTED))[1] for run in runs])
        for name in dict.fromkeys([*catalog.requirements(), *texts])
        if name in texts
    ]


def _deviations(runs: Sequence[_Run]) -> list[Row]:
    effects = {name: effect for run in runs for name, (effect, _) in run.deviations.items()}
    known = catalog.deviations()
    rows = []
    for name, effect in effects.items():
        # A deviation looks fixed only where a test that shows it elsewhere ran and did not.
        witnesses = {test for run in runs for test in run.seen_by.get(name, ())}
        absent = [("", "not seen" if witnesses & run.sought else UNTESTED) for run in runs]
        cells = [run.deviations.get(name, no)[1] for run, no in zip(runs, absent, strict=True)]
        rows.append(Row(name, effect, cells, known[name].severity if name in known else ""))
    order = ["", *catalog.SEVERITIES]
    return sorted(rows, key=lambda row: (order.index(row.severity), row.id))
