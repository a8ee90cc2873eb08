"""The request to a technician, and the answer. Both are files, so they outlive the process."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from hil import stored
from hil.change import NicChange
from hil.errors import InputError, Refused
from hil.files import write_durably
from hil.model import Mac, Node
from hil.swap.journal import Journal, node_of

ALARM = (
    "ALARM: the server is switched on, and the technician has not said that it is closed. "
    "Tell them to keep clear of it"
)
REQUEST_FILE = "technician-request.txt"
ANSWER_FILE = "technician-answer.json"
# What a journal of version 1 or 2 has beside it: the MACs, in the order of its changes.
_PLAIN_ANSWER_FILE = "technician-answer.txt"


@dataclass(frozen=True)
class Answer:
    """Which card is in, by a person's word."""

    id: str  # new for each answer, since the same one may be given again
    macs: dict[str, Mac]  # by NIC name
    version: int = 1


def request_text(journal: Journal, node: Node, lit: bool, put_back: bool = False) -> str:
    """Word the request to replace the card, or to put the old one back."""
    changes = journal.changes
    slot = next((nic.slot for nic in node.nics if nic.name == changes[0].name), None)
    place = _listed(rack=node.rack, unit=node.unit, serial=node.bmc.serial if node.bmc else None)
    names = ", ".join(change.name for change in changes)
    card = f"{names}{_listed(slot=slot, MAC=', '.join(change.fitted for change in changes))}"
    wanted = ", ".join(filter(None, (one.old if put_back else one.spare for one in changes)))
    replacement = f" with {'the old card, ' if put_back else ''}{wanted}" if wanted else ""
    label = "MACs on its label, in the same order" if changes[1:] else "MAC on its label"
    light = "Its locator light is on. " if lit else ""
    lines = [
        f"Go to {node.name}{place}. {light}Its BMC confirms that it is off.",
        "Standby power is still on. Pull its power cords, or, if it is a sled or a blade that "
        "shares them with other servers, pull it out of its chassis.",
        f"Replace the card {card}{replacement}. Keep each cable on the same port.",
        None if put_back else journal.baseline.card_demand,
        "Close the server and give it its power back, but do not press the power button.",
        f"Then say which card is in, with the {label}:",
        f"  {confirm_command(journal)}",
    ]
    return "\n".join(filter(None, lines))


def confirm_command(journal: Journal) -> str:
    return f"mac-update confirm {journal.run_id} --mac {' '.join('MAC' for _ in journal.changes)}"


def open_request(directory: Path, text: str) -> None:
    """Store the request. An answer to an earlier one no longer counts."""
    for name in (ANSWER_FILE, _PLAIN_ANSWER_FILE):
        (directory / name).unlink(missing_ok=True)
    write_durably(directory / REQUEST_FILE, text.encode())


def was_asked(directory: Path) -> bool:
    return (directory / REQUEST_FILE).exists()


def pending_request(directory: Path) -> str | None:
    """What the technician of this run was asked, if they have not answered."""
    answered = any((directory / name).exists() for name in (ANSWER_FILE, _PLAIN_ANSWER_FILE))
    if answered or not was_asked(directory):
        return None
    return (directory / REQUEST_FILE).read_text("utf-8") or "(empty)"


def answer(journal: Journal) -> Answer | None:
    """Read the last answer, if there is one."""
    file, plain = (journal.directory / name for name in (ANSWER_FILE, _PLAIN_ANSWER_FILE))
    try:
        if file.exists():
            return stored.decode(Answer, json.loads(file.read_bytes()))
        if plain.exists():
            words = plain.read_text("utf-8").split()
            named = zip(journal.changes, words, strict=False)
            return Answer("plain", {change.name: Mac(word) for change, word in named})
    except ValueError:
        raise InputError(
            f"the answer is damaged. Give it again: {confirm_command(journal)}"
        ) from None
    return None


def confirm(directory: Path, macs: Mapping[str, Mac]) -> None:
    """Answer the request, or correct an earlier answer."""
    check_label(list(macs.values()))
    given = Answer(secrets.token_hex(4), dict(macs))
    write_durably(directory / ANSWER_FILE, json.dumps(asdict(given)).encode())


def name_macs(journal: Journal, words: Sequence[str]) -> dict[str, Mac]:
    """Match what a person typed with the NICs.

    That is a MAC for each NIC of the card, or for each of the node, or NIC=MAC for any of them.
    """
    card, whole = journal.changes, [*journal.changes, *journal.others]
    if all("=" in word for word in words):
        named = {name: Mac(mac) for name, _, mac in (word.rpartition("=") for word in words)}
        known = {nic.name for nic in whole}
        if len(named) == len(words) and {nic.name for nic in card} <= named.keys() <= known:
            return named
    elif len(words) in (len(card), len(whole)):
        return {nic.name: Mac(word) for nic, word in zip(whole, words, strict=False)}
    remedy = f"give one MAC for each NIC of the card, in this order: {_nics(card)}"
    if journal.others:
        remedy += f". If the card also has {_nics(journal.others)}, write each MAC as NIC=MAC"
    raise InputError(remedy)


def check_label(macs: Sequence[Mac]) -> None:
    """Raise unless one card can have all these MACs."""
    for mac in macs:
        if not mac.assignable:
            raise InputError(f"{mac} cannot be a card's address: it is multicast or all zeros")
        if macs.count(mac) > 1:
            raise InputError(f"{mac} is given twice, but each port of a card has its own MAC")


def require_none_open(runs: Path, node_uuid: str) -> None:
    """Refuse a node for which this state folder has a request, even if its mark has been lost."""
    for directory in (file.parent for file in runs.glob(f"*/{REQUEST_FILE}")):
        if pending_request(directory) and node_of(directory) == node_uuid:
            raise Refused(
                f"run {directory.name} sent a technician to it, who has not answered. Once the "
                f"server is closed, run 'mac-update confirm {directory.name} --mac MAC'"
            )


def _nics(nics: Sequence[NicChange]) -> str:
    return ", ".join(f"{nic.name} (was {nic.old})" for nic in nics)


def _listed(**facts: str | None) -> str:
    known = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    return f" ({known})" if known else ""
