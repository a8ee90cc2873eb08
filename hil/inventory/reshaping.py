"""Write into the inventory a card's other number of ports, and a new mainboard's identity."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from hil.errors import InputError
from hil.inventory import reader
from hil.model import Mac, Nic, Node
from hil.record import Board
from hil.userfile import edit


class Reshaping:
    """Edits one node's entry, a value at a time. An edit that is there already is not repeated."""

    def __init__(self, raw: bytes, path: Path, node: str) -> None:
        self._path = path
        self._read(raw)
        self._at = [each.name for each in self._nodes].index(node)

    def add_nics(self, added: Mapping[str, Mac], beside: str) -> None:
        """Add ports to the card that has the NIC `beside`."""
        slot = next((nic.slot for nic in self._node.nics if nic.name == beside), None)
        for name, mac in added.items():
            if all(nic.mac != mac for nic in self._node.nics):
                item = {"name": name, "mac": mac} | ({"slot": slot} if slot else {})
                raw = edit.appended(self.raw, self._document, self._keys("nics"), item)
                self._take(
                    raw, replace(self._node, nics=(*self._node.nics, Nic(name, mac, None, slot)))
                )

    def remove_nics(self, names: Collection[str]) -> None:
        for name in names:
            for index in [at for at, nic in enumerate(self._node.nics) if nic.name == name]:
                raw = edit.edited(self.raw, self._document, {self._keys("nics", index): None})
                kept = tuple(nic for nic in self._node.nics if nic.name != name)
                self._take(raw, replace(self._node, nics=kept))

    def set_board(self, board: Board) -> None:
        former = board.old_serial if board.old_serial != board.new_serial else None
        wanted = {"serial": board.new_serial, "former_serial": former, "uuid": board.new_uuid}
        # Removals come last, since a new key is written beside an old one.
        for key, value in sorted(wanted.items(), key=lambda pair: pair[1] is None):
            if not (bmc := self._node.bmc) or getattr(bmc, key) == value:
                continue
            if getattr(bmc, key):
                raw = edit.edited(self.raw, self._document, {self._keys("bmc", key): value})
            else:
                # `common` can hold neither of these, so the one that is there is the node's own.
                beside = self._keys("bmc", "serial" if bmc.serial else "uuid")
                raw = edit.inserted(self.raw, self._document, beside, key, str(value))
            self._take(raw, replace(self._node, bmc=replace(bmc, **{key: value})))  # type: ignore[arg-type]

    @property
    def _node(self) -> Node:
        return self._nodes[self._at]

    def _keys(self, *keys: str | int) -> tuple[str | int, ...]:
        return ("nodes", self._at, *keys)

    def _read(self, raw: bytes) -> None:
        self.raw = raw
        self._document, inventory = reader.read(raw, self._path)
        self._nodes = inventory.nodes

    def _take(self, raw: bytes, node: Node) -> None:
        wanted = (*self._nodes[: self._at], node, *self._nodes[self._at + 1 :])
        try:
            self._read(raw)
        except InputError as error:
            raise InputError(
                f"cannot update {self._path}, which would then be invalid: {error}"
            ) from None
        if self._nodes != wanted:
            raise InputError(
                f"cannot update {node.name} in {self._path}, because an anchor shares a value: "
                "write it out in each place"
            )
