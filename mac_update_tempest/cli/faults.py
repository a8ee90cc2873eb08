"""mac-update faults: list the lab's bugs, or score the tests on them or on mutants."""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from hil.errors import InputError
from hil.lab import faults, launch, options
from hil.lab.faults import mutants, score
from hil.lab.faults.bugs.kit import API_LAB, API_SUITE, Fault
from hil.lab.faults.bugs.mutation import Mutant
from hil.lab.instance import Lab
from mac_update_tempest.cli.lab import timed_progress
from mac_update_tempest.cli.main import EXIT_FAIL
from mac_update_tempest.plugin import MacUpdatePlugin

FORMAT_VERSION = 1
UPSTREAM_TESTS = [
    f"neutron_tempest_plugin.api.admin.test_ports.PortTestCasesAdmin.{name}"
    for name in ("test_regenerate_mac_address", "test_update_mac_address")
]
# Some mutants make Neutron repeat a transaction for minutes.
_MUTANTS_LAB = (*API_LAB, "--set", "tempest:service-clients.http_timeout=10")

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
    mutating = actions.add_parser(
        "mutate",
        help="run the tests against mechanical mutants of Neutron and Ironic; "
        "exit 1 unless all harmful ones are caught",
    )
    mutating.set_defaults(action=_score_mutants)
    mutating.add_argument("mutants", nargs="*", metavar="MUTANT", help="by default, a sample")
    mutating.add_argument("--seed", type=int, default=1, help="of the sample (default: 1)")
    mutating.add_argument("--count", type=_count, default=60, help="its size (default: 60)")
    for command, tests, usually in ((scoring, "", "all"), (mutating, API_SUITE, "the API tests")):
        command.add_argument(
            "--tests",
            type=_regex,
            default=tests,
            metavar="REGEX",
            help=f"use only tests that match (default: {usually})",
        )
        command.add_argument(
            "--name",
            help="use this running lab, started with --switchable-faults, and start none",
        )
    for command in (listing, scoring, mutating):
        command.add_argument("--json", action="store_true", help="print JSON")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _regex(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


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
    for row in _rows(chosen, args):
        rows.append(row)
        if not args.json:
            print(_line(row, width), flush=True)
    print(_json(rows) if args.json else _totals(rows))
    return 0 if all(ours.verdict == score.CAUGHT for _, ours, _ in rows) else EXIT_FAIL


@contextlib.contextmanager
def _lab(name: str | None, flags: Sequence[str]) -> Iterator[Lab]:
    """The running lab of that name, or else a new one with those flags."""
    if name:
        lab = Lab(name)
        if lab.pid and not (lab.directory / "faults").is_dir():
            raise InputError(f"lab {name} was started without --switchable-faults")
        yield lab
        return
    parser = argparse.ArgumentParser()
    options.add_arguments(parser)
    wanted = options.LabOptions.from_args(parser.parse_args([*flags, "--switchable-faults"]))
    with launch.running(Lab(f"faults-{os.getpid()}"), wanted, timed_progress()) as lab:
        yield lab


def _tests(lab: Lab, pattern: str) -> list[str]:
    listed = score.list_tests(lab, *MacUpdatePlugin().load_tests())
    if not (tests := score.Scorer(lab, listed).matching(pattern)):
        raise InputError(f"--tests {pattern!r} matches no test that could be scored")
    return tests


def _rows(chosen: Sequence[Fault], args: argparse.Namespace) -> Iterator[Row]:
    by_lab: dict[tuple[str, ...], list[Fault]] = {}
    for fault in chosen:
        by_lab.setdefault(() if args.name else tuple(fault.lab), []).append(fault)
    for flags, group in by_lab.items():
        with _lab(args.name, flags) as lab:
            yield from _score_on(lab, group, _tests(lab, args.tests), args.upstream)


def _score_on(
    lab: Lab, chosen: Sequence[Fault], tests: Sequence[str], upstream: bool
) -> Iterator[Row]:
    progress = timed_progress()
    ours = score.Scorer(lab, tests)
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


def _score_mutants(args: argparse.Namespace) -> int:
    progress, harmless, scores = timed_progress(), mutants.harmless(), {}
    with _lab(args.name, _MUTANTS_LAB) as lab:
        tests = _tests(lab, args.tests)
        campaign = mutants.Campaign(lab, tests)
        progress(f"building the mutants in, and running {len(tests)} tests without one")
        reached = campaign.prepare()
        for test in campaign.scorer.failing_anyway():
            progress(f"fails without a mutant, so it can catch none: {test}")
        chosen = _chosen(reached, args)
        progress(f"scoring {len(chosen)} of the {len(reached)} mutants that the tests reach")
        for mutant, result in campaign.score(chosen):
            scores[mutant] = result
            progress(f"{len(scores)} of {len(chosen)} are scored")
            if not args.json:
                print(_mutant_lines(mutant, scores[mutant], harmless.get(mutant.name)), flush=True)
    left = [mutant for mutant, one in scores.items() if one.verdict != score.CAUGHT]
    harmful = [mutant for mutant in left if mutant.name not in harmless]
    if args.json:
        rows = [
            {**asdict(mutant), **asdict(one), "harmless": harmless.get(mutant.name)}
            for mutant, one in scores.items()
        ]
        head = {"version": FORMAT_VERSION, "seed": args.seed, "reached": len(reached)}
        print(json.dumps({**head, "mutants": rows}, indent=2))
    else:
        print(
            f"Caught {len(scores) - len(left)} of {len(scores)} mutants. Of the others, "
            f"{len(left) - len(harmful)} are model-labelled as harmless and {len(harmful)} are not."
        )
    return EXIT_FAIL if harmful else 0


def _chosen(reached: Sequence[Mutant], args: argparse.Namespace) -> list[Mutant]:
    if not reached:
        raise InputError("those tests update no MAC, so they reach no mutant; widen --tests")
    by_name = {mutant.name: mutant for mutant in reached}
    if unknown := [name for name in args.mutants if name not in by_name]:
        raise InputError(f"the tests reach no mutant named {', '.join(unknown)}")
    named = [by_name[name] for name in dict.fromkeys(args.mutants)]
    return named or mutants.sample(reached, args.seed, args.count)


def _mutant_lines(mutant: Mutant, result: score.Score, harmless: str | None) -> str:
    remark = result.detail.rpartition(".")[2] or (f"harmless: {harmless}" if harmless else "")
    where = f"    {mutant.module}:{mutant.line}  {textwrap.shorten(mutant.change, 120)}"
    return f"{mutant.name}  {result.verdict}  {remark}".rstrip() + "\n" + where
