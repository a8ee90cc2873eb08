"""What a person says of the hardware that is in a server, as `confirm` and `adopt` take it."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hil.errors import InputError
from hil.model import Mac

# In place of a MAC, for a port that has gone, and in place of a name, for one that has come.
NONE, NEW = "none", "new"


@dataclass(frozen=True)
class Shape:
    """How the hardware differs from what it was, besides its MACs."""

    lost: list[str] = field(default_factory=list)  # the NICs that the new card lacks
    added: list[Mac] = field(default_factory=list)  # the ports that the old card lacked
    serial: str | None = None  # of a new mainboard


@dataclass(frozen=True)
class Label:
    macs: dict[str, Mac]  # by NIC name
    shape: Shape = Shape()


def read(
    words: Sequence[str],
    card: Mapping[str, Mac],
    others: Mapping[str, Mac],
    serial: str | None = None,
    whole_card: bool = True,
) -> Label:
    """Match what was typed with the NICs, which are given by name with their old MACs.

    That is a MAC for each NIC of the card, or for each of the node, or NIC=MAC. Without
    `whole_card`, the last form need not name the card's NICs.
    """
    known = {**card, **others}
    pairs = [(name, text) for name, _, text in (word.rpartition("=") for word in words)]
    added = [Mac(text) for name, text in pairs if name == NEW and NEW not in known]
    pairs = [(name, text) for name, text in pairs if name != NEW or NEW in known]
    if all(name for name, _ in pairs):
        named = {nic_name(name, known): text for name, text in pairs}
        fits = len(named) == len(pairs) > 0 and (card.keys() <= named.keys() or not whole_card)
    else:
        named = {name: text for name, (_, text) in zip(known, pairs, strict=False)}
        fits = len(pairs) in (len(card), len(known)) and not any(name for name, _ in pairs)
    if not fits:
        raise InputError(_usage(card, others))
    lost = [name for name, text in named.items() if text.lower() == NONE]
    macs = {name: Mac(named[name]) for name in known if name in named and name not in lost}
    check([*macs.values(), *added])
    if kept := [name for name, old in known.items() if old in added]:
        raise InputError(f"{known[kept[0]]} is no new port: it is the old MAC of {kept[0]}")
    return Label(macs, Shape(lost, added, serial))


def nic_name(text: str, known: Mapping[str, Mac]) -> str:
    """Find the NIC that has this name, or had this MAC."""
    if text in known:
        return text
    with contextlib.suppress(InputError, StopIteration):
        return next(name for name, old in known.items() if old == Mac(text))
    raise InputError(f"there is no NIC {text!r}. The server has {listed(known)}")


def check(macs: Sequence[Mac]) -> None:
    """Raise unless one card can have all these MACs."""
    for mac in macs:
        if not mac.assignable:
            raise InputError(f"{mac} cannot be a card's address: it is multicast or all zeros")
        if macs.count(mac) > 1:
            raise InputError(f"{mac} is given twice, but each port of a card has its own MAC")


def require_unused(vifs: Mapping[str, str | None]) -> None:
    """Refuse to lose a NIC that carries a VIF, alone or in a port group. `vifs` are by NIC name."""
    for name, vif in vifs.items():
        if vif:
            raise InputError(
                f"{name} carries the VIF {vif}, which would be left without a port. Fit a card "
                "that has this port too"
            )


def listed(nics: Mapping[str, Mac]) -> str:
    return ", ".join(f"{name} (was {old})" for name, old in nics.items())


def _usage(card: Mapping[str, Mac], others: Mapping[str, Mac]) -> str:
    usage = f"give one MAC for each NIC of the card, in this order: {listed(card)}"
    if others:
        usage += f". If the card also has {listed(others)}, write each MAC as NIC=MAC"
    return f"{usage}. Write {NEW}=MAC for a port that the old card lacked, and {NONE} for one less"
