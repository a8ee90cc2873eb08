"""Unpin all of a running guest's NICs for any future card, and take that back."""

import hashlib
from collections.abc import Callable

from hil.errors import Refused
from hil.guest.pins import backup, nics, unpinning
from hil.guest.pins.backup import Edit
from hil.guest.script import run_script
from hil.model import Mac
from hil.protocols import Shell

_PREFIX = "readied-"
_BACKUPS = f"""
for folder in {backup.BACKUPS}/{_PREFIX}*; do
    case $folder in *[,~]*) ;; *) [ ! -d "$folder" ] || echo "${{folder##*/}}" ;; esac
done
"""


def plan_ready(shell: Shell) -> list[Edit]:
    """The edits that `ready` would make. There are none if the guest is ready."""
    return unpinning.plan_unpin(shell, dict.fromkeys(_card_macs(shell)))


def ready(shell: Shell) -> list[Edit]:
    """Make the guest fit any card, with a backup that stays. Returns all edits that it holds."""
    macs = _card_macs(shell)
    return unpinning.unpin(shell, dict.fromkeys(macs), _backup_name(macs))


def undo_ready(shell: Shell, tell: Callable[[str], None]) -> list[str]:
    """Put back what `ready` edited, and return the paths. `tell` is that of `restore_pins`."""
    name = _backup_name(_card_macs(shell))
    kept = run_script(shell, "list its backups", _BACKUPS, root=True).split()
    if kept and name not in kept:
        raise Refused(
            "the guest's cards have changed since it was readied, and its old settings would cut "
            f"it off. They are in {backup.BACKUPS}/{kept[0]} in the guest"
        )
    return backup.restore_pins(shell, name, tell)


def _card_macs(shell: Shell) -> list[Mac]:
    """The MACs of the NICs that can be replaced. One on USB is usually the link to the BMC."""
    return [nic.mac for nic in nics.survey(shell).nics if "/usb" not in nic.device]


def _backup_name(macs: list[Mac]) -> str:
    """A name for these very cards, since the files in the backup fit no others."""
    return _PREFIX + hashlib.sha256(" ".join(sorted(macs)).encode()).hexdigest()[:12]
