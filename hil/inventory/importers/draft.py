"""Nodes on their way from another format, and the inventory that they make."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hil import userfile
from hil.errors import InputError
from hil.inventory import reader
from hil.model import Inventory, Mac
from hil.userfile import tree

HEADER = """\
# Made by `mac-update inventory import`. Before a node can be swapped, give it `allow_swap: true`
# and `bmc.uuid` or `bmc.serial` (see --learn), fill in `common`, and set its password's variable.
"""
_COMMON = """\
# common:  # holds for every node that does not say otherwise
#   ssh: {username: cloud-user, key_file: ~/.ssh/id_ecdsa}
#   wire: {interface: eno2}
"""
# These controllers speak Redfish beside their maker's own protocol, which we do not.
_VENDOR = re.compile(r"drac|ilo|irmc|xclarity|xcc|cimc|ibmc")


@dataclass
class Entry:
    """One node in the inventory's own form, with where it came from and what was assumed."""

    line: int
    data: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    source: str = ""
    nic_lines: list[int] = field(default_factory=list)  # where each NIC has a line of its own


class Draft:
    def __init__(self, source: str, protocol: str | None = None) -> None:
        self.source = source
        self.entries: list[Entry] = []
        self.notes: list[str] = []
        self._protocol = protocol
        self._problems: list[str] = []

    def reject(self, line: int, cause: str) -> None:
        self._problems.append(f"{self.source}:{line}: {cause}")

    @contextlib.contextmanager
    def part(self, name: str | None) -> Iterator[None]:
        """Within the block, name this sheet of the file in errors and notes."""
        whole, earlier = self.source, len(self.notes)
        if name:
            self.source = f"{whole}[{name}]"
        yield
        if name:
            self.notes[earlier:] = [f"sheet {name!r}: {note}" for note in self.notes[earlier:]]
        self.source = whole

    def add(self, line: int, name: str | None, nics: list[dict[str, Any]], **rest: Any) -> Entry:
        nics = [filled(**{"name": f"nic{index}"} | _spelt(nic)) for index, nic in enumerate(nics)]
        entry = Entry(line, filled(name=name or _name_after(nics), allow_swap=False, **rest))
        entry.data["nics"], entry.source = nics, self.source
        if not name and not rest.get("ironic_node"):
            entry.notes.append("named after its MAC: set name or ironic_node to Ironic's")
        if len(nics) > 1:
            entry.notes.append("has several NICs: the first is the one swapped by default")
        if nics:
            self.entries.append(entry)
        else:
            self.reject(line, "this node has no MAC: add it, or use --from-ironic")
        return entry

    def add_bmc(self, entry: Entry, driver: str | None, address: str | None, **rest: Any) -> None:
        """Give the entry its BMC, or a note why not. `driver` is the other tool's word for it."""
        driver, address = (driver or "").lower(), (address or "").strip()
        if not address:
            entry.notes.append("no power control: no BMC address is given")
            return
        if not (protocol := self._protocol_for(entry, driver, address)):
            entry.notes.append("no power control: its driver is neither IPMI nor Redfish")
            return
        bmc = filled(protocol=protocol, address=address, **rest)
        if protocol == "ipmi":
            self._split_port(entry, bmc)
        if "username" not in bmc:
            bmc["username"] = ""
            entry.notes.append("no BMC user is given: set bmc.username")
        entry.data["bmc"] = bmc

    def _protocol_for(self, entry: Entry, driver: str, address: str) -> str | None:
        for protocol in ("redfish", "ipmi"):
            if protocol in driver:
                return protocol
        if vendor := _VENDOR.search(driver):
            if not self._protocol:
                entry.notes.append(f"{vendor[0]} is taken to speak Redfish; see --protocol")
            return self._protocol or "redfish"
        if driver:
            return None
        if "://" in address:
            return "ipmi" if address.startswith("ipmi") else "redfish"
        if not self._protocol:
            entry.notes.append("its BMC is taken to speak IPMI; see --protocol")
        return self._protocol or "ipmi"

    def _split_port(self, entry: Entry, bmc: dict[str, Any]) -> None:
        pattern = r"(?:ipmi://)?(?:\[([^]]+)\]|([^:]+))(?::([0-9]{1,5}))?"
        if match := re.fullmatch(pattern, bmc["address"]):
            bmc["address"] = match[1] or match[2]
            if match[3] and str(bmc.setdefault("port", int(match[3]))) != match[3]:
                self.reject(entry.line, "the BMC has two different ports")

    def inventory(self, password_env: str | None = None) -> Inventory:
        """The nodes as they would be read, or an error if `inventory check` would refuse them."""
        return reader.build(self._document(password_env), Path())

    def render(self, password_env: str | None = None) -> str:
        """Return the inventory as YAML, with the notes as comments."""
        checked = self._document(password_env)
        reader.build(checked, Path())
        nodes = "".join(
            _comments(entry.notes) + yaml.dump([_in_order(node)], Dumper=_Dumper, **_STYLE)
            for entry, node in zip(self.entries, checked.data["nodes"], strict=True)
        )
        return f"{HEADER}{_comments(self.notes)}version: 2\n{_COMMON}nodes:\n{nodes}"

    def _document(self, password_env: str | None) -> userfile.Document:
        userfile.refuse(self._problems)
        if not self.entries:
            raise InputError("\n".join([f"{self.source}: found no node", *self.notes[:3]]))
        self._refer_to_passwords(password_env)
        return _Imported(self)

    def remarks(self) -> list[str]:
        """What was left out or assumed, each said once."""
        names: dict[str, list[str]] = {}
        for entry in self.entries:
            for note in entry.notes:
                names.setdefault(note, []).append(entry.data["name"])
        of_nodes = [f"{_some(nodes)}: {note}" for note, nodes in names.items()]
        return [_one_line(note) for note in self.notes + of_nodes]

    def _refer_to_passwords(self, shared: str | None) -> None:
        taken = set()
        for index, entry in enumerate(self.entries):
            if "bmc" in entry.data:
                variable = "BMC_PASSWORD_" + re.sub("[^A-Z0-9]", "_", entry.data["name"].upper())
                while variable in taken:
                    variable += f"_{index}"
                taken.add(variable)
                entry.data["bmc"]["password"] = {"env": shared or variable}


class _Imported(userfile.Document):
    """Reports the inventory's errors at the lines of the file that it was made from."""

    def __init__(self, draft: Draft) -> None:
        nodes = [_value(entry.data, entry.line) for entry in draft.entries]
        root = {"version": _value(2, 0), "nodes": tree.Value(0, nodes)}
        super().__init__(draft.source, tree.Value(0, root))
        self._entries = draft.entries

    def line(self, keys: userfile.Keys) -> int:
        """Return the line, or 0 where there are several sheets and a number would mislead."""
        return self._line_in_sheet(keys) if self._entries[0].source == self.source else 0

    def error(self, keys: userfile.Keys, cause: str) -> InputError:
        entry, line = self._entries[int(keys[1])], self._line_in_sheet(keys)
        where = f":{line}" if line else f": node {entry.data['name']}"
        return InputError(
            f"{entry.source or self.source}{where}: {userfile.dotted(keys[2:])}: {cause}"
        )

    def _line_in_sheet(self, keys: userfile.Keys) -> int:
        entry = self._entries[int(keys[1])]
        if entry.nic_lines and len(keys) > 3 and keys[2] == "nics":
            return entry.nic_lines[int(keys[3])]
        return entry.line


def _in_order(node: dict[str, Any]) -> dict[str, Any]:
    """Put the single values before the blocks, where a reader sees them."""
    return dict(sorted(node.items(), key=lambda item: isinstance(item[1], dict | list)))


def _value(data: object, line: int) -> tree.Value:
    if isinstance(data, Mapping):
        return tree.Value(line, {key: _value(item, line) for key, item in data.items()})
    if isinstance(data, list):
        return tree.Value(line, [_value(item, line) for item in data])
    return tree.Value(line, str(data), plain=not isinstance(data, str))


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Quoted, whatever starts with a digit is text to every YAML reader, and so is a MAC.
        plain = re.fullmatch(r"[A-Za-z_/][\w./-]*", text, re.ASCII)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
_STYLE: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1000}


def filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", {})}


def _spelt(nic: dict[str, Any]) -> dict[str, Any]:
    return nic | {
        key: canonical(nic[key]) or nic[key] for key in ("mac", "spare_mac") if key in nic
    }


def canonical(text: str | None) -> str | None:
    """The MAC's usual spelling, or None if the text is no MAC."""
    try:
        return str(Mac(text or ""))
    except InputError:
        return None


def split_macs(text: str) -> list[str]:
    """Split a field into its MACs. A single one may have spaces between its octets."""
    return [text] if canonical(text) else [mac for mac in re.split(r"[\s,;/|]+", text) if mac]


def pci_slot(address: str | None) -> str | None:
    """Name the card at a PCI address. Its ports are 0000:3b:00.0, 0000:3b:00.1 and so on."""
    match = re.fullmatch(r"([0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2})\.[0-7]", (address or "").lower())
    return match and f"PCI {match[1]}"


def _name_after(nics: list[dict[str, Any]]) -> str:
    mac = canonical(nics[0].get("mac")) if nics else None
    return f"node-{(mac or '').replace(':', '')}"


def _comments(notes: Iterable[str]) -> str:
    return "".join(f"# {_one_line(note)}\n" for note in notes)


def _one_line(note: str) -> str:
    """Make a note one printable line: it may quote a heading, a key or a BMC's answer."""
    return " ".join("".join(char if char.isprintable() else " " for char in note).split())


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
