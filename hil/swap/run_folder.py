"""Where runs are kept, and what the quick commands read there. It imports little."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hil.errors import InputError
from hil.files import try_lock
from hil.model import Mac
from hil.swap import old_journals

T = TypeVar("T")

FORMAT_VERSION = 3  # the journal's
JOURNAL_FILE = "journal.json"
NODE_FILE = "node"  # the node's UUID, which outlives a damaged journal
OWNER_FILE = "owner.lock"


class DamagedJournal(InputError):
    """No version of mac-update can read it."""


class Outline(NamedTuple):
    """The few facts of a journal by which a run is found and a technician's answer is read.

    To load the whole journal would take `confirm` longer than all else that it does.
    """

    directory: Path
    node: str
    node_uuid: str
    adopting: bool
    ending: bool  # whether all that is left is to hand the node back
    closed: bool
    new_board: bool
    # The old MACs, by NIC name. See `Journal.changes`, `lost` and `others`.
    kept: dict[str, Mac]
    lost: dict[str, Mac]
    others: dict[str, Mac]
    vifs: dict[str, str | None]  # by NIC name

    @classmethod
    def load(cls, directory: Path) -> "Outline":
        return read_journal(directory, lambda data: cls.of(directory, data))

    @classmethod
    def of(cls, directory: Path, journal: dict[str, Any]) -> "Outline":
        groups = [journal.get(key, []) for key in ("changes", "lost", "others")]
        kept, lost, others = ({nic["name"]: Mac(nic["old"]) for nic in nics} for nics in groups)
        ports = {nic["name"]: nic.get("ironic_port") or {} for nics in groups for nic in nics}
        serial = journal["state"].get("shape", {}).get("serial")
        return cls(
            directory,
            node=journal["record"]["node"],
            node_uuid=journal["baseline"]["node_uuid"],
            adopting=journal["record"].get("procedure") == "adopt",
            ending=bool(journal["ending"]),
            closed=journal["closed"],
            new_board=bool(journal["scenario"].get("mainboard") or serial),
            kept=kept,
            lost=lost,
            others=others,
            vifs={name: port.get("vif") for name, port in ports.items()},
        )

    @property
    def run_id(self) -> str:
        return self.directory.name

    @property
    def card(self) -> dict[str, Mac]:
        return self.kept | self.lost


def read_journal(directory: Path, build: Callable[[dict[str, Any]], T]) -> T:
    """Read a journal of any released version, and give `build` its JSON as it would be today."""
    path = directory / JOURNAL_FILE
    try:
        data = json.loads(path.read_bytes())
        if (version := data["version"]) in range(1, FORMAT_VERSION + 1):
            return build(old_journals.upgraded(data))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (AttributeError, InputError, LookupError, TypeError, ValueError) as error:
        raise DamagedJournal(
            f"{path} is damaged: {error!r}. Put its node right by hand, "
            f"then run 'mac-update recover {directory.name} --give-up'"
        ) from None
    raise InputError(f"{path}: journal version {version!r} needs a newer mac-update")


def read_each(load: Callable[[Path], T], directories: Iterable[Path]) -> tuple[list[T], list[str]]:
    """Return what can be loaded from the folders, and what is wrong with the rest."""
    found, problems = [], []
    for directory in directories:
        try:
            found.append(load(directory))
        except InputError as error:
            problems.append(str(error))
    return found, problems


def default_state_dir() -> Path:
    if chosen := os.environ.get("MAC_UPDATE_STATE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "mac-update"


def run_directory(state_dir: Path, run_id: str) -> Path:
    return state_dir.absolute() / "runs" / run_id


def run_directories(state_dir: Path) -> list[Path]:
    """List the runs, oldest first: a run's id begins with its time."""
    return sorted(path.parent for path in state_dir.absolute().glob(f"runs/*/{JOURNAL_FILE}"))


def node_of(directory: Path) -> str | None:
    """Find the UUID of a run's node, even if its journal is damaged."""
    with contextlib.suppress(OSError, UnicodeDecodeError):
        return (directory / NODE_FILE).read_text("utf-8")
    with contextlib.suppress(InputError):
        return Outline.load(directory).node_uuid
    return None


def is_running(directory: Path) -> bool:
    try:
        with (directory / OWNER_FILE).open() as owner:
            return not try_lock(owner, shared=True)
    except FileNotFoundError:
        return False
