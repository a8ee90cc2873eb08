"""Editing a guest's settings so that they fit the old card and the new one alike.

Both must fit, because a roll-back reaches the guest through the old card. Where a format takes
only one MAC, the setting goes by the interface's name, and a udev rule gives both cards that name.
"""

from collections.abc import Mapping, Sequence

from hil.errors import Refused
from hil.guest.pins import cloud_init, editors
from hil.guest.pins.backup import Edit, Rewrite, check_run_id, write_files
from hil.guest.pins.cards import survey_ports
from hil.guest.pins.editors import udev
from hil.guest.pins.editors.change import Port
from hil.guest.pins.files import read_file
from hil.guest.pins.finder import TAKE_LISTS, Pin, find_pins
from hil.model import Mac
from hil.protocols import Shell

NAMING_RULES = "/etc/udev/rules.d/70-mac-update.rules"
_NOT_WRITABLE = "cannot be written: that takes root or sudo without a password, and a writable disk"


def plan_unpin(shell: Shell, macs: Mapping[Mac, Mac | None]) -> list[Edit]:
    """What `unpin` would do. `macs` maps each old MAC to the new one, where that is known."""
    return sorted((rewrite.edit for rewrite in _plan(shell, macs)), key=str)


def unpin(shell: Shell, macs: Mapping[Mac, Mac | None], run_id: str) -> list[Edit]:
    """Make the edits, with a backup under the run's id. A repeat finishes what was begun.

    They take effect at the next boot. Returns all of the run's edits, earlier calls' too.
    """
    check_run_id(run_id)
    return write_files(shell, _plan(shell, macs), run_id)


def _plan(shell: Shell, given: Mapping[Mac, Mac | None]) -> list[Rewrite]:
    """In the order of writing: after each file, the guest still boots with the old card."""
    macs = {Mac(old): Mac(new) if new else None for old, new in given.items()}
    pins = [pin for old in macs for pin in find_pins(shell, old)]
    # A harmless naming rule is edited too if it can be: the name then survives a change of slot.
    wanted = [pin for pin in pins if pin.cuts_off or pin.kind in TAKE_LISTS]
    ports = survey_ports(shell, macs) if wanted else []
    rewrites: dict[str, Rewrite] = {}
    named: list[Port] = []
    for path in dict.fromkeys(pin.path for pin in wanted if pin.kind not in cloud_init.KINDS):
        here = [pin for pin in wanted if pin.path == path]
        try:
            rewrite, needs_names = _rewrite(shell, here, ports)
        except Refused:
            if any(pin.cuts_off for pin in here):
                raise
            continue
        named += needs_names
        if rewrite:
            rewrites[rewrite.before.path] = rewrite
    own = _name_ports(shell, named, rewrites.pop(NAMING_RULES, None))
    if any(pin.kind in cloud_init.KINDS for pin in pins):
        own += cloud_init.stop_networking(shell)
    for rewrite in own:
        if not rewrite.before.writable:
            raise Refused(f"cannot unpin the guest: {rewrite.before.path} {_NOT_WRITABLE}")
    return [*own, *rewrites.values()]


def _rewrite(
    shell: Shell, pins: Sequence[Pin], ports: Sequence[Port]
) -> tuple[Rewrite | None, list[Port]]:
    pin = pins[0]
    before = read_file(shell, pin.path)
    edited = editors.edit(pin.kind, pin.path, before.text or "", ports)
    if not edited.summary:
        return None, []
    if not before.writable:
        raise Refused(f"cannot unpin {pin}: the file {_NOT_WRITABLE}")
    return Rewrite(before, edited.text, edited.summary), edited.named


def _name_ports(shell: Shell, ports: Sequence[Port], edited: Rewrite | None) -> list[Rewrite]:
    """Our own file of rules, which an earlier swap may have left and this one may have edited."""
    if not ports:
        return [edited] if edited else []
    before = edited.before if edited else read_file(shell, NAMING_RULES)
    text, notes = udev.add_names(edited.text if edited else before.text, ports)
    if not notes:
        return [edited] if edited else []
    verb = "Create" if before.text is None else "Extend"
    summary = f"{verb} {NAMING_RULES}, which gives {' and '.join(notes)}."
    return [Rewrite(before, text, f"{edited.summary} {summary}" if edited else summary)]
