"""`mac-update diff`: what changed between two bundles. It exits 1 if anything got worse."""

import argparse
import json
from pathlib import Path

from mac_update_tempest.cli.main import add_json_argument, add_signers_argument
from mac_update_tempest.report import changes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="the earlier bundle")
    parser.add_argument("new", type=Path, metavar="NEW", help="the later bundle")
    add_signers_argument(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    found = changes.between(args.old, args.new, args.allowed_signers)
    worse = sum(change.worse for change in found)
    if args.json:
        print(json.dumps([vars(change) for change in found], indent=1))
    else:
        for change in found:
            subject = f"{change.kind} {change.name}".strip()
            print(f"{'worse' if change.worse else '':6}{subject}: {change.old} -> {change.new}")
        print(f"{len(found)} changed, {worse} for the worse." if found else "Nothing changed.")
    return 1 if worse else 0
