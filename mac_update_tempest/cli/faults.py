"""mac-update faults: list the bugs that the lab can inject, or score the tests on them."""

import argparse
import importlib.util
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from hil.errors import InputError
from hil.lab import faults, launch, options
from hil.lab.faults import score
from hil.lab.faults.bugs.kit import API_SUITE, Fault
from hil.lab.instance import Lab
from mac_update_tempest.cli.lab import timed_progress
from mac_update_tempest.cli.main import EXIT_FAIL
from mac_update_tempest.plugin import MacUpdatePlugin

FORMAT_VERSION = 1
UPSTREAM_TESTS = [
    f"neutron_tempest_plugin.api.admin.test_ports.PortTestCasesAdmin.{name}"
    for name in ("test_regenerate_mac_address", "test_update_mac_address")
]

Row = tuple[Fault, score.Score, score.Score | None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="name each fault and say what it does")
    listing.set_defaults(action=_list)
    scoring = actions.add_parser(
        "score", help="run the tests against faults; exit 1 unless all are caught"
    )
    scoring.set_defaults(action=_score)
    scoring.add_argument("faults", nargs="*", metavar="FAULT", help="by default, all")
    scoring.add_argument("--api", action="store_true", help="only faults that the APIs show")
    scoring.add_argument(
        "--upstream",
        action="store_true",
        help="also score neutron-tempest-plugin's two tests of MAC updates",
    )
    scoring.add_argument(
        "--name",
        help="use this running lab, started with --switchable-faults, and start none",
    )
    for command in (listing, scoring):
        command.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    return int(args.action(args))


def _list(args: argparse.Namespace) -> int:
    known = faults.catalogue().values()
    if args.json:
        rows = [{"name": each.name, "summary": each.summary, "lab": each.lab} for each in known]
        print(json.dumps({"version": FORMAT_VERSION, "faults": rows}, indent=2))
    else:
        width = max(len(fault.name) for fault in known)
        for fault in known:
            print(f"{fault.name:<{width}}  {fault.summary}")
    return 0


def _score(args: argparse.Namespace) -> int:
    chosen = [faults.find(name) for name in dict.fromkeys(args.faults or faults.catalogue())]
    chosen = [fault for fault in chosen if fault.suite == API_SUITE or not args.api]
    if not chosen:
        raise InputError("the APIs show none of those faults; leave out --api")
    if args.upstream and not importlib.util.find_spec("neutron_tempest_plugin"):
        raise InputError("--upstream needs upstream's tests: pip install neutron-tempest-plugin")
    width = max(len(fault.name) for fault in chosen)
    rows = []
    for row in _rows(chosen, args.name, args.upstream):
        rows.append(row)
        if not args.json:
            print(_line(row, width), flush=True)
    print(_json(rows) if args.json else _totals(rows))
    return 0 if all(ours.verdict == score.CAUGHT for _, ours, _ in rows) else EXIT_FAIL


def _rows(chosen: Sequence[Fault], lab_name: str | None, upstream: bool) -> Iterator[Row]:
    if lab_name:
        lab = Lab(lab_name)
        if lab.pid and not (lab.directory / "faults").is_dir():
            raise InputError(f"lab {lab_name} was started without --switchable-faults")
        yield from _score_on(lab, chosen, upstream)
        return
    parser = argparse.ArgumentParser()
    options.add_arguments(parser)
    for flags in dict.fromkeys(tuple(fault.lab) for fault in chosen):
        wanted = options.LabOptions.from_args(parser.parse_args([*flags, "--switchable-faults"]))
        with launch.running(Lab(f"faults-{os.getpid()}"), wanted, timed_progress()) as lab:
            yield from _score_on(lab, [f for f in chosen if tuple(f.lab) == flags], upstream)


def _score_on(lab: Lab, chosen: Sequence[Fault], upstream: bool) -> Iterator[Row]:
    progress = timed_progress()
    ours = score.Scorer(lab, score.list_tests(lab, *MacUpdatePlugin().load_tests()))
    theirs = score.Scorer(lab, UPSTREAM_TESTS)
    likeliest = {fault.name: ours.matching(fault.suite, fault.tests) for fault in chosen}
    controls = sorted({test for tests in likeliest.values() for test in tests})
    progress(f"running {len(controls)} tests without a fault")
    ours.establish(controls)
    for test in ours.failing_anyway():
        progress(f"fails without a fault, so it can catch none: {test}")
    for number, fault in enumerate(chosen, 1):
        progress(f"fault {number} of {len(chosen)}: {fault.name}")
        our_score = ours.score(fault, likeliest[fault.name], ours.matching(fault.suite))
        yield fault, our_score, theirs.score(fault, UPSTREAM_TESTS) if upstream else None


def _line(row: Row, width: int) -> str:
    fault, ours, theirs = row
    detail = ours.detail if ours.verdict == score.CRASHED else ours.detail.rpartition(".")[2]
    upstream = f"upstream: {theirs.verdict:<13}" if theirs else ""
    return f"{fault.name:<{width}}  {ours.verdict:<14}{upstream}{detail}".rstrip()


def _totals(rows: Sequence[Row]) -> str:
    caught = sum(ours.verdict == score.CAUGHT for _, ours, _ in rows)
    theirs = [each.verdict for _, _, each in rows if each]
    upstream = f"; upstream's two tests caught {theirs.count(score.CAUGHT)}" if theirs else ""
    return f"Caught {caught} of {len(rows)} faults{upstream}."


def _json(rows: Sequence[Row]) -> str:
    scores = [
        {"name": fault.name, **asdict(ours), "upstream": theirs and asdict(theirs)}
        for fault, ours, theirs in rows
    ]
    return json.dumps({"version": FORMAT_VERSION, "faults": scores}, indent=2)
