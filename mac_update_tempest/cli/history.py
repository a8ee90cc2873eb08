"""`mac-update history`: several bundles' requirements and deviations, on one page."""

import argparse
import dataclasses
import json
from pathlib import Path

from hil.errors import InputError
from hil.files import write_durably
from mac_update_tempest.cli.main import add_json_argument, add_signers_argument
from mac_update_tempest.report import bundle, html
from mac_update_tempest.report.history import FORMAT_VERSION, read

_MARK = b'<meta name="generator" content="mac-update history">'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundles", nargs="+", type=Path, metavar="BUNDLE", help="in any order")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("mac-update-history.html"),
        metavar="FILE",
        help="the page: a new file, or an earlier history to replace (default: %(default)s)",
    )
    add_signers_argument(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    history = read(args.bundles, args.allowed_signers)
    _write(args.out, html.render_history(history).encode())
    if args.json:
        record = {"version": FORMAT_VERSION, **dataclasses.asdict(history)}
        print(json.dumps(record, indent=1))
        return 0
    print("Releases:", " | ".join(f"{one.release} ({one.verdict})" for one in history.columns))
    changed = [row for row in (*history.requirements, *history.deviations) if row.changes]
    for row in changed:
        print(f"  {row.id}: {' | '.join(row.cells)}")
    if not changed:
        print("  No requirement or deviation differs between them.")
    print(f"History: {args.out}")
    return 0


def _write(path: Path, page: bytes) -> None:
    try:
        if path.exists() and not (path.is_file() and _MARK in path.read_bytes()):
            raise InputError(f"{path} is not an earlier history; choose another --out")
        if (path.parent / bundle.MANIFEST).exists() and (path.parent / bundle.RECORD).exists():
            raise InputError(f"{path} would be added to a bundle; choose another --out")
        write_durably(path, page)
        path.chmod(0o644)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
