"""Find runs by their id or their node's name. It imports little, for the quick commands."""

import argparse
import sys
from pathlib import Path

from hil.errors import InputError
from hil.swap import run_folder
from hil.swap.run_folder import Outline


class NoSuchRun(InputError):
    """The state folder has no such run."""


def add_state_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state-dir",
        type=Path,
        default=run_folder.default_state_dir(),
        metavar="DIR",
        help="where journals and lock files are kept "
        "(default: MAC_UPDATE_STATE_DIR, or ~/.local/state/mac-update)",
    )


def add_run_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "wanted",
        nargs="?",
        metavar="RUN",
        help="a run's id or its node's name; not needed if only one run is unfinished",
    )
    add_state_argument(parser)


def find(state_dir: Path, wanted: str | None) -> Outline:
    directories = run_folder.run_directories(state_dir)
    if wanted and wanted in (directory.name for directory in directories):
        return Outline.load(run_folder.run_directory(state_dir, wanted))
    runs, problems = run_folder.read_each(Outline.load, directories)
    for problem in problems:
        print(f"warning: {problem}", file=sys.stderr)
    matches = [run for run in runs if not run.closed and wanted in (None, run.node)]
    if not matches:
        which = f"run {wanted!r}" if wanted else "unfinished run"
        raise NoSuchRun(
            f"there is no {which} in {state_dir}. For another user's, give their --state-dir"
        )
    if len(matches) > 1:
        listed = ", ".join(f"{run.run_id} ({run.node})" for run in matches)
        raise InputError(f"several runs are unfinished, so name one: {listed}")
    return matches[0]
