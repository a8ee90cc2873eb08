"""`mac-update certify`: judge Tempest's results against a profile, and write the bundle."""

import argparse
from pathlib import Path

from hil import catalog
from mac_update_tempest.certify import profiles, stream, suite, waivers
from mac_update_tempest.certify.judge import judge
from mac_update_tempest.certify.publish import publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS.subunit",
        help="a subunit v2 stream; give reruns as further files",
    )
    parser.add_argument(
        "--profile", required=True, metavar="NAME", help="a profile, or several joined by +"
    )
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="the bundle's folder: new, empty, or an earlier bundle to replace",
    )
    parser.add_argument(
        "--release",
        type=catalog.release_name,
        help="judge the deviations by this release, not by the one that the run recorded",
    )
    parser.add_argument("--waivers", type=Path, metavar="FILE", help="a YAML file of waivers")
    parser.add_argument("--sign", type=Path, metavar="KEY", help="sign with this SSH key")
    parser.add_argument("--json", action="store_true", help="print the record, not the summary")


def run(args: argparse.Namespace) -> int:
    cases = suite.installed()
    profile = profiles.load(args.profile, cases)
    waived = waivers.load(args.waivers, cases) if args.waivers else {}
    report = judge(stream.read(args.results), profile, cases, waived, release=args.release)
    return publish(report, args.out, args.json, args.sign)
