"""Edit a file of settings with its format's editor, and refuse any use of the MAC that is left."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hil.errors import Refused
from hil.guest.pins import spellings
from hil.guest.pins.editors import ifcfg, keyfile, netplan, networkd, one_line
from hil.guest.pins.editors.change import Change, Port, Unsafe

EDITORS: dict[str, Callable[[str, str, Sequence[Port]], Iterable[Change]]] = {
    "ifcfg": ifcfg.changes,
    "ifupdown": one_line.ifupdown_changes,
    "netplan": netplan.changes,
    "networkd": networkd.changes,
    "NetworkManager": keyfile.changes,
    "os-net-config": one_line.os_net_config_changes,
    "udev": one_line.udev_changes,
}


@dataclass(frozen=True)
class Edited:
    text: str = field(repr=False)
    summary: str  # empty if the file fits both cards as it is


def edit(kind: str, path: str, text: str, ports: Sequence[Port]) -> Edited:
    """The file's text as it fits the old cards and the new, or `Refused` with the line."""

    def line_at(position: int) -> int:
        return text.count("\n", 0, position) + 1

    try:
        found = EDITORS[kind](path, text, ports)
        changes = sorted(found, key=lambda change: (change.start, change.end))
        _require_all_covered(text, ports, changes)
    except Unsafe as error:
        raise refusal(f"{path}:{line_at(error.at)} ({kind})", str(error)) from None
    notes = [f"line {line_at(change.start)}: {change.note}" for change in changes if change.note]
    edited = text
    for change in reversed(changes):
        edited = edited[: change.start] + change.text + edited[change.end :]
    return Edited(edited, f"In {path}, {'; '.join(notes)}." if notes else "")


def refusal(where: object, reason: str) -> Refused:
    return Refused(
        f"cannot unpin {where}: {reason}. Change that by hand, or use --pins ignore if you know "
        "that the guest will work with the new card"
    )


def _require_all_covered(text: str, ports: Sequence[Port], changes: Sequence[Change]) -> None:
    for port in ports:
        for mention in spellings.mentions(text, port.old):
            covered = any(change.start <= mention.start() < change.end for change in changes)
            if covered or spellings.is_harmless(mention):
                continue
            if not port.name or spellings.interface_name(mention) != port.name:
                raise Unsafe(mention.start(), f"mac-update cannot edit this use of {port.old}")
            port.lasting_name(mention.start())
