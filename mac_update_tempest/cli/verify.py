"""`mac-update verify`: check a bundle against its manifest, its signature and what is demanded."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from hil.record import Verdict
from mac_update_tempest.cli.main import add_json_argument, add_signers_argument
from mac_update_tempest.report import bundle, stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the bundle")
    add_signers_argument(parser)
    parser.add_argument(
        "--verdict", choices=[one.value for one in Verdict], help="demand this verdict"
    )
    parser.add_argument(
        "--profile",
        metavar="NAME",
        help="demand that the bundle was certified against this profile, or several joined by +",
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    found = bundle.verify(args.folder, args.allowed_signers)
    verdict = profile = None
    unmet: list[str] = []
    if not found.problems and (args.verdict or args.profile is not None):
        with stored.record_of(args.folder, "verified", args.allowed_signers) as record:
            verdict, profile = Verdict(record["verdict"]).value, record["profile"]
            unmet = list(_unmet_demands(args, verdict, profile))
    if args.json:
        print(json.dumps({"intact": not found.problems, **vars(found), "unmet": unmet}, indent=1))
    elif found.problems:
        print(f"FAIL  {args.folder} cannot be trusted:", *found.problems, sep="\n  ")
    elif unmet:
        print(f"FAIL  {args.folder} is intact, but is not what was demanded:", *unmet, sep="\n  ")
    else:
        print(f"INTACT  The {found.files} files of {args.folder} match its manifest.")
        print(_signature(found))
        if verdict:
            print(f"Its verdict is {verdict}, for {_subject(profile)}.")
    return 1 if found.problems or unmet else 0


def _unmet_demands(args: argparse.Namespace, verdict: str, profile: str | None) -> Iterator[str]:
    if args.verdict and verdict != args.verdict:
        yield f"its verdict is {verdict}, not {args.verdict}"
    if args.profile is not None and not (profile and _terms(args.profile) <= _terms(profile)):
        yield f"it is for {_subject(profile)}, not for the profile {args.profile}"


def _terms(profile: str) -> set[str]:
    return {term.strip() for term in profile.split("+")}


def _subject(profile: str | None) -> str:
    return f"the profile {profile}" if profile else "a swap"


def _signature(found: bundle.Verification) -> str:
    if found.signer:
        return f"It is signed by {found.signer}."
    if found.signed:
        return "It is signed, but by whom was not checked: give --allowed-signers."
    return "It is not signed, so whoever rewrites the manifest too goes unnoticed."
