"""Write a swap's new MACs back into the inventory."""

import copy
import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hil import userfile
from hil.errors import InputError
from hil.inventory import reader
from hil.inventory.reshaping import Reshaping
from hil.model import Inventory, Mac, Node
from hil.record import Board
from hil.userfile import edit, rewrite

Change = tuple[userfile.Keys, str | None]  # None removes the key


def write_macs(
    path: Path,
    node: str,
    macs: Mapping[str, Mac],
    added: Mapping[str, Mac] | None = None,
    lost: Collection[str] = (),
    board: Board | None = None,
) -> None:
    """Give the NICs that `macs` names their new MACs. On an error, the file is as it was.

    A spare that has been fitted is dropped. Where software made the swap and can make it again,
    the old MAC becomes the spare. A node from which the card has come gets a placeholder.
    """

    def update(raw: bytes) -> bytes:
        raw = _updated(raw, path, {node: macs})
        if not (added or lost or board):
            return raw
        entry = Reshaping(raw, path, node)
        entry.add_nics(added or {}, beside=next(iter(macs), ""))
        entry.remove_nics(lost)
        if board:
            entry.set_board(board)
        return entry.raw

    rewrite.replace(path, update)


def check_writable(path: Path, cards: Mapping[str, Sequence[str]]) -> None:
    """Raise what `write_macs` would for these nodes' NICs, without changing the file."""

    def rehearsal(raw: bytes) -> bytes:
        _, inventory = reader.read(raw, path)
        spares = {
            node.name: {
                nic.name: nic.spare_mac
                for nic in node.nics
                if nic.spare_mac and nic.name in cards[node.name]
            }
            for node in inventory.nodes
            if node.name in cards
        }
        _updated(raw, path, spares)
        unknown = {node: {name: Mac.random() for name in nics} for node, nics in cards.items()}
        return _updated(raw, path, unknown)

    rewrite.replace(path, rehearsal, rehearse=True)


def _updated(raw: bytes, path: Path, macs: Mapping[str, Mapping[str, Mac]]) -> bytes:
    """Edit the file for any number of nodes at once. `macs` are by node, and then by NIC."""
    document, inventory = reader.read(raw, path)
    known = {node.name: {nic.name for nic in node.nics} for node in inventory.nodes}
    for node, nics in macs.items():
        if node not in known:
            raise InputError(f"cannot update {path}: it has no node {node}")
        if unknown := nics.keys() - known[node]:
            raise InputError(f"cannot update {path}: {node} has no NIC {min(unknown)}")
    changes = dict(_changes(document.data, inventory, macs))
    if not changes:
        return raw
    wanted = copy.deepcopy(document.data)
    for (*parents, key), value in changes.items():
        parent: Any = functools.reduce(lambda data, step: data[step], parents, wanted)
        if value is None:
            del parent[key]
        else:
            parent[key] = value
    result = edit.edited(raw, document, changes)
    try:
        reread, _ = reader.read(result, path)
    except InputError as error:
        raise InputError(f"cannot update {path}, which would then be invalid: {error}") from None
    if reread.data["nodes"] != wanted["nodes"]:
        position = next(at for at, node in enumerate(inventory.nodes) if node.name in macs)
        raise document.error(
            ["nodes", position, "nics"],
            "cannot be updated, because an anchor shares a value: write it out in each place",
        )
    return result


def _changes(
    data: Mapping[str, Any], inventory: Inventory, macs: Mapping[str, Mapping[str, Mac]]
) -> Iterator[Change]:
    """List the edits. A later one to a key overrides an earlier one."""
    fitted = {mac for nics in macs.values() for mac in nics.values()}
    for at, other in enumerate(inventory.nodes):
        for index, nic in enumerate(other.nics):
            if nic.spare_mac in fitted:
                yield ("nodes", at, "nics", index, "spare_mac"), None
            # The cloud has let it go, or this run could not have taken it.
            if nic.mac in fitted and other.name not in macs:
                yield ("nodes", at, "nics", index, "mac"), nic.mac.placeholder
    for position, node in enumerate(inventory.nodes):
        if node.name in macs:
            yield from _node_changes(
                data["nodes"][position]["nics"], position, node, macs[node.name]
            )


def _node_changes(
    written: Sequence[Mapping[str, Any]], position: int, node: Node, macs: Mapping[str, Mac]
) -> Iterator[Change]:
    for index, wanted in _wanted_nics(node, macs):
        keys = ("nodes", position, "nics", index)
        for key, value in wanted.items():
            if key.endswith("mac"):
                yield (*keys, key), _spelt_like(written[index][key], value)
            elif key == "link":
                for part, old in node.nics[index].link.items():
                    if value.get(part) != old:
                        yield (*keys, key, part), value.get(part)
            elif key in written[index] and written[index][key] != value:
                yield (*keys, key), value


def _wanted_nics(node: Node, macs: Mapping[str, Mac]) -> Iterator[tuple[int, dict[str, Any]]]:
    repeatable = not node.swapper.by_hand
    for index, nic in enumerate(node.nics):
        if (new := macs.get(nic.name, nic.mac)) == nic.mac:
            continue
        yield index, {"mac": new}
        if new == nic.spare_mac and repeatable:
            yield index, {"spare_mac": nic.mac}
        # The node's own second NIC has taken over, so the two entries change places.
        for at, other in enumerate(node.nics):
            if other.mac == new and other.name not in macs:
                yield index, {"slot": other.slot, "link": other.link}
                yield at, {"mac": nic.mac, "slot": nic.slot, "link": nic.link}
        if link := _standby_links(node).get(new):
            yield index, {"link": {part: str(value) for part, value in link.items()}}


def _standby_links(node: Node) -> dict[Mac, Mapping[str, Any]]:
    """A standby NIC is on another switch port, which its swapper's options name."""
    if node.swapper.driver != "standby":
        return {}
    links = node.swapper.options.get("links")
    pairs = links.items() if isinstance(links, dict) else ()
    return {Mac(mac): link for mac, link in pairs if isinstance(link, dict)}


def _spelt_like(old: str, new: Mac) -> str:
    """With the separators and the case that the file's author chose."""
    digits = new.replace(":", "")
    if len(re.findall("[0-9A-Fa-f]", old)) != len(digits):
        return str(new)
    remaining = iter(digits.upper() if old.isupper() else digits)
    return re.sub("[0-9A-Fa-f]", lambda _: next(remaining), old)
