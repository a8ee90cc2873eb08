"""`mac-update verify`: check a bundle against its manifest and its signature."""

import argparse
import json
from pathlib import Path

from mac_update_tempest.report import bundle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the bundle")
    parser.add_argument(
        "--allowed-signers",
        type=Path,
        metavar="FILE",
        help="demand a signature by a key in this file, whose format is ssh-keygen's",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    found = bundle.verify(args.folder, args.allowed_signers)
    if args.json:
        print(json.dumps({"intact": not found.problems, **vars(found)}, indent=1))
    elif found.problems:
        print(f"FAIL  {args.folder} cannot be trusted:", *found.problems, sep="\n  ")
    else:
        print(f"INTACT  The {found.files} files of {args.folder} match its manifest.")
        if found.signer:
            print(f"It is signed by {found.signer}.")
        elif found.signed:
            print("It is signed, but by whom was not checked: give --allowed-signers.")
        else:
            print("It is not signed, so whoever rewrites the manifest too goes unnoticed.")
    return 1 if found.problems else 0
