"""`mac-update profile`: the profiles, or the tests of one."""

import argparse
import json

from mac_update_tempest.certify import profiles, suite


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a profile, or several joined by +")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    if args.name is None:
        _list_profiles(args.json)
    else:
        _list_tests(args.name, args.json)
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


def _list_tests(name: str, as_json: bool) -> None:
    profile = profiles.load(name, suite.installed())
    cases = list(filter(profile.covers, suite.installed()))
    if as_json:
        print(json.dumps([{**vars(c), "core": profile.requires(c)} for c in cases], indent=1))
        return
    lines = profiles.include_list(name)
    print(f"# Profile {profile.name}, for tempest run --include-list")
    for case, line in zip(cases, lines, strict=True):
        print(f"{line}  # {'core' if profile.requires(case) else 'extended'}: {case.name}")
