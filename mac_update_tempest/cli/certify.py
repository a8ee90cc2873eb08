"""`mac-update certify`: judge Tempest's results against a profile, and write the bundle."""

import argparse
from pathlib import Path

from hil import catalog
from hil.errors import InputError
from mac_update_tempest.certify import profiles, stream, suite, swap_bundles, waivers
from mac_update_tempest.certify.judge import judge
from mac_update_tempest.certify.publish import publish
from mac_update_tempest.cli.main import add_json_argument, add_signers_argument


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
    parser.add_argument(
        "--swap",
        action="append",
        default=[],
        type=Path,
        metavar="BUNDLE",
        help="count this bundle of a mac-update swap on the same cloud; may be repeated",
    )
    add_signers_argument(parser)
    parser.add_argument("--waivers", type=Path, metavar="FILE", help="a YAML file of waivers")
    parser.add_argument("--sign", type=Path, metavar="KEY", help="sign with this SSH key")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    if args.allowed_signers and not args.swap:
        raise InputError("--allowed-signers is for the bundles that --swap names")
    folders = {folder.resolve(): folder for folder in args.swap}
    if any(args.out.resolve().is_relative_to(folder) for folder in folders):
        raise InputError(f"{args.out} would overwrite the swap's own bundle; choose another --out")
    bundles = [swap_bundles.read(folder, args.allowed_signers) for folder in folders.values()]
    cases = suite.installed()
    profile = profiles.load(args.profile, cases)
    waived = waivers.load(args.waivers, cases) if args.waivers else {}
    streams = stream.read(args.results)
    report = judge(streams, profile, cases, waived, release=args.release, bundles=bundles)
    return publish(report, args.out, args.json, args.sign)
