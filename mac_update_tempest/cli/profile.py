"""`mac-update profile`: the profiles, or the tests of one."""

import argparse
import json

from hil.errors import InputError
from mac_update_tempest.certify import profiles, suite
from mac_update_tempest.cli.main import add_json_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a profile, or several joined by +")
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--ids",
        action="store_true",
        help="print whole test ids, for the --load-list of Tempest, stestr or Rally",
    )
    add_json_argument(form)


def run(args: argparse.Namespace) -> int:
    if args.name is None:
        if args.ids:
            raise InputError("--ids needs a profile, as in: mac-update profile api --ids")
        _list_profiles(args.json)
    else:
        _list_tests(profiles.load(args.name, suite.installed()), args)
    return 0


def _list_profiles(as_json: bool) -> None:
    cases = suite.installed()
    rows: list[dict[str, object]] = [
        {
            "name": profile.name,
            "core": sum(map(profile.requires, cases)),
            "extended": sum(profile.covers(case) and not profile.requires(case) for case in cases),
            "summary": profile.summary,
        }
        for profile in profiles.built_in().values()
    ]
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    heading: dict[str, object] = {
        "name": "PROFILE",
        "core": "CORE",
        "extended": "EXTENDED",
        "summary": "COVERS",
    }
    for row in (heading, *rows):
        print("{name:10} {core:>4} {extended:>9}  {summary}".format_map(row))


def _list_tests(profile: profiles.Profile, args: argparse.Namespace) -> None:
    cases = profiles.tests_of(profile)
    if args.json:
        print(json.dumps([{**vars(c), "core": profile.requires(c)} for c in cases], indent=1))
    elif args.ids:
        # A load list has no comments.
        print(*(case.test_id for case in cases), sep="\n")
    else:
        print(f"# Profile {profile.name}, for tempest run --include-list")
        for case in cases:
            print(
                f"id-{case.id}  # {'core' if profile.requires(case) else 'extended'}: {case.name}"
            )
