"""Find runs by their id or their node's name. It imports little, for the quick commands."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hil.errors import InputError
from hil.swap import campaign, run_folder
from hil.swap.campaign import Campaign
from hil.swap.journal import Journal

T = TypeVar("T")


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


def read_all(state_dir: Path) -> tuple[list[Journal], list[str]]:
    """The journals, and what is wrong with those that cannot be read."""
    return _read_each(Journal.load, run_folder.run_directories(state_dir))


def read_campaigns(state_dir: Path) -> tuple[list[Campaign], list[str]]:
    """The campaigns, and what is wrong with those that cannot be read."""
    return _read_each(Campaign.load, campaign.directories(state_dir))


def _read_each(load: Callable[[Path], T], directories: list[Path]) -> tuple[list[T], list[str]]:
    found, problems = [], []
    for directory in directories:
        try:
            found.append(load(directory))
        except InputError as error:
            problems.append(str(error))
    return found, problems


def find(state_dir: Path, wanted: str | None) -> Journal:
    if wanted and wanted in (directory.name for directory in run_folder.run_directories(state_dir)):
        return Journal.load(run_folder.run_directory(state_dir, wanted))
    runs, problems = read_all(state_dir)
    for problem in problems:
        print(f"warning: {problem}", file=sys.stderr)
    matches = [run for run in runs if not run.closed and wanted in (None, run.record.node)]
    if not matches:
        which = f"run {wanted!r}" if wanted else "unfinished run"
        raise NoSuchRun(f"there is no {which} in {state_dir}")
    if len(matches) > 1:
        listed = ", ".join(f"{run.run_id} ({run.record.node})" for run in matches)
        raise InputError(f"several runs are unfinished, so name one: {listed}")
    return matches[0]
