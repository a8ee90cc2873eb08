"""Edit a guest's settings so that they fit the old card and the new one alike.

Both must fit, because a roll-back reaches the guest through the old card. Where a format takes
only one MAC, the setting goes by the interface's name, and a udev rule gives both cards that name.
"""

from collections.abc import Iterator, Mapping, Sequence

from hil.errors import Refused
from hil.guest.pins import cloud_init, editors, finder, naming_rules, nics, places
from hil.guest.pins.backup import Edit, Rewrite, check_run_id, write_files
from hil.guest.pins.editors import netplan
from hil.guest.pins.editors.change import Port
from hil.guest.pins.files import read_file
from hil.guest.pins.finder import Pin
from hil.guest.pins.nics import Hardware, Nic
from hil.guest.script import run_script
from hil.model import Mac
from hil.protocols import Shell

_NETPLAN_FILES = """
for file in /lib/netplan/*.yaml /etc/netplan/*.yaml; do [ ! -f "$file" ] || echo "$file"; done
"""


def plan_unpin(shell: Shell, macs: Mapping[Mac, Mac | None]) -> list[Edit]:
    """The edits that `unpin` would make. `macs` maps each old MAC to the new one, or to None."""
    return sorted((rewrite.edit for rewrite in _plan(shell, macs)), key=str)


def unpin(shell: Shell, macs: Mapping[Mac, Mac | None], run_id: str) -> list[Edit]:
    """Make the edits, with a backup under the run's id. A repeat finishes what was begun.

    They take effect at the next boot. Returns all of the run's edits, earlier calls' too.
    """
    check_run_id(run_id)
    return write_files(shell, _plan(shell, macs), run_id)


def _plan(shell: Shell, given: Mapping[Mac, Mac | None]) -> list[Rewrite]:
    """The files to write, in an order in which the guest boots with the old card after each."""
    macs = {Mac(old): Mac(new) if new else None for old, new in given.items()}
    hardware = nics.survey(shell)
    ports = [_port(hardware, old, new) for old, new in macs.items()]
    pins: list[Pin] = []
    to_edit: dict[str, Pin] = {}
    for port in ports:
        found, unread = finder.search(shell, port.old)
        finder.require_all_read(unread, port.old)
        pins += (pin for pin in found if pin.path != naming_rules.PATH)
        for pin in found:
            if _needs_edit(shell, pin, port):
                to_edit.setdefault(pin.path, pin)
    edits = [edit for pin in to_edit.values() if (edit := _edit(shell, pin, ports))]
    # cloud-init may have written any of these files, from data that it keeps or fetches.
    involved = any(pin.cuts_off or pin.kind in places.CLOUD_INIT_KINDS for pin in pins)
    stops = cloud_init.stop_networking(shell) if involved else []
    _require_lasting_names(shell, hardware, ports, cloud_init_stops=bool(stops))
    rewrites = [*_naming(shell, hardware, ports), *stops, *edits]
    for rewrite in rewrites:
        if rewrite.before.obstacle:
            file = rewrite.before
            raise Refused(f"cannot unpin the guest: {file.path} {file.obstacle}")
    return rewrites


def _port(hardware: Hardware, old: Mac, new: Mac | None) -> Port:
    nic, spare = hardware.nic_with(old), hardware.nic_with(new)
    if nic and spare and nic != spare:
        raise Refused(
            f"cannot unpin {old}: {new} is in the server already, as {spare.name}, and "
            f"{nic.name}'s settings cannot serve both. Configure {spare.name} by hand"
        )
    present = hardware.interfaces
    others = frozenset({one.permanent_mac or one.mac for one in present} - {old})
    if not (nic := nic or spare):
        return Port(old, new, None, other_macs=others)
    # A bond's other members send from its MAC too, and follow it by themselves.
    sharing = [
        one
        for one in present
        if one.mac in (old, nic.mac) and one.name != nic.name
        if not (one.master and one.permanent_mac)
    ]
    masters = {one.master for one in present if one.mac in (old, nic.mac) or one.name == nic.name}
    bonds = [one.name for one in sharing if one.name in masters]
    vlans = [one.name for one in sharing if one.parent]
    return Port(
        old,
        new,
        nic.name,
        nic.position,
        hardware.why_name_cannot_last(nic, next_mac_known=bool(new)),
        tuple(vlans),
        tuple(name for name in bonds if nics.PLAIN_NAME.fullmatch(name)),
        tuple(one.name for one in sharing if one.name not in (*bonds, *vlans)),
        others,
    )


def _needs_edit(shell: Shell, pin: Pin, port: Port) -> bool:
    """Whether the pin's file must change. Our own rules take care of a name."""
    if not pin.cuts_off or pin.kind in places.CLOUD_INIT_KINDS or pin.path == naming_rules.PATH:
        return False
    if not (name := finder.name_at_stake(shell, pin, port.old)):
        return True
    if name == port.name and not port.name_problem:
        return False
    if not finder.is_used(shell, name, pin, port.old):
        return False
    if name == port.name:
        raise editors.refusal(pin, str(port.name_problem))
    raise editors.refusal(pin, f"the guest has no NIC {name} with the MAC {port.old}")


def _edit(shell: Shell, pin: Pin, ports: Sequence[Port]) -> Rewrite | None:
    if pin.kind not in editors.EDITORS:
        raise editors.refusal(pin, "it names the old MAC, and mac-update cannot edit its kind")
    before = read_file(shell, pin.path)
    edited = editors.edit(pin.kind, pin.path, before.text or "", ports)
    if pin.kind == "netplan":
        # netplan merges all its files, so another may add to the same NIC.
        for path in run_script(shell, "list netplan's files", _NETPLAN_FILES, root=True).split(
            "\n"
        ):
            other = read_file(shell, path).text if path not in ("", pin.path) else None
            if reason := netplan.conflict(before.text or "", other or "", ports):
                raise editors.refusal(f"{path} (netplan)", reason)
    return Rewrite(before, edited.text, edited.summary) if edited.summary else None


def _require_lasting_names(
    shell: Shell, hardware: Hardware, ports: Sequence[Port], cloud_init_stops: bool
) -> None:
    """Refuse if a setting goes by a name that the swap or our edits may take from its NIC."""
    replaced = {port.name: port.name_problem for port in ports}
    for nic in hardware.nics:
        problem = replaced.get(nic.name)
        if nic.name not in replaced and (cloud_init_stops or hardware.is_named_by_order(nic)):
            problem = hardware.why_name_cannot_last(nic, next_mac_known=True)
        if problem and (users := nics.users_of(shell, nic.name)):
            raise editors.refusal(f"{users[0]}, which goes by the name {nic.name}", problem)


def _naming(shell: Shell, hardware: Hardware, ports: Sequence[Port]) -> Iterator[Rewrite]:
    """Our udev rules, which an earlier run may have left, after the files that they need."""
    if not hardware.has_udev:
        return
    before = read_file(shell, naming_rules.PATH)
    rules = naming_rules.Rules.parse(before.text)
    by_name = {nic.name: nic for nic in hardware.nics}
    replaced = {by_name[port.name]: port for port in ports if port.name}
    notes = rules.add(hardware, {nic: port.new for nic, port in replaced.items()})
    if not notes:
        return
    bonds = {bond: nic for nic, port in replaced.items() for bond in port.bonds}
    bonds = {bond: nic for bond, nic in bonds.items() if nic.name in rules.macs}
    rules.followers |= {bond: nic.name for bond, nic in bonds.items()}
    notes += (f"{bond} the MAC of whichever card is {nic.name}" for bond, nic in bonds.items())
    yield from _bond_files(shell, bonds)
    if (text := rules.render(hardware)) != before.text:
        verb = "Create" if before.text is None else "Rewrite"
        yield Rewrite(before, text, f"{verb} {naming_rules.PATH}, which gives {'; '.join(notes)}.")


def _bond_files(shell: Shell, bonds: Mapping[str, Nic]) -> Iterator[Rewrite]:
    files = {
        naming_rules.last_mac_path(bond): (
            f"{nic.mac}\n",
            f"{bond} its MAC while {nic.name} is dead",
        )
        for bond, nic in bonds.items()
    }
    if bonds:
        files[naming_rules.FOLLOW_PATH] = naming_rules.FOLLOW_SCRIPT, "a bond its card's MAC"
    for path, (text, purpose) in files.items():
        if (before := read_file(shell, path)).text != text:
            yield Rewrite(before, text, f"Create {path}, from which udev gives {purpose}.")
