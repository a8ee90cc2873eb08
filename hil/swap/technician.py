"""The request to a technician, and the answer. Both are files, so they outlive the process."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hil import stored
from hil.errors import InputError, Refused
from hil.files import write_durably
from hil.model import Mac, Node
from hil.swap import label
from hil.swap.label import Label, Shape
from hil.swap.run_folder import Outline, node_of

# `confirm` imports this module, and a technician waits for it.
if TYPE_CHECKING:
    from hil.change import NicChange
    from hil.swap.journal import Journal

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
    shape: Shape = field(default_factory=Shape)
    version: int = 1


def request_text(journal: "Journal", node: Node, lit: bool, put_back: bool = False) -> str:
    """Word the request to replace the card, or to put the old one back."""
    changes, mainboard = journal.changes, journal.scenario.mainboard
    slot = next((nic.slot for nic in node.nics if nic.name == changes[0].name), None)
    place = _listed(rack=node.rack, unit=node.unit, serial=node.bmc.serial if node.bmc else None)
    facts = {
        "slot": slot,
        "MAC": ", ".join(change.fitted for change in changes),
        "switch port": ", ".join(filter(None, map(_switch_port, changes))),
    }
    part = "mainboard" if mainboard else "card"
    names = ", ".join(change.name for change in changes)
    card = f"{part} {'that has ' if mainboard else ''}{names}{_listed(**facts)}"
    wanted = ", ".join(filter(None, (one.old if put_back else one.spare for one in changes)))
    replacement = f" with {f'the old {part}, ' if put_back else ''}{wanted}" if wanted else ""
    label = "MACs on its label, in the same order" if changes[1:] else "MAC on its label"
    hours = journal.scenario.timeouts.swap / 3600
    light = "Its locator light is on. " if lit else ""
    lines = [
        f"Go to {node.name}{place}. {light}{'Its BMC' if node.bmc else 'Ironic'} confirms that "
        "it is off.",
        "Standby power is still on. Pull its power cords, or, if it is a sled or a blade that "
        "shares them with other servers, pull it out of its chassis.",
        f"Replace the {card}{replacement}. Keep each cable on the same port.",
        "Give the new BMC the old one's address and login." if mainboard and not put_back else None,
        None if put_back else journal.baseline.card_demand,
        "Close the server and give it its power back, but do not press the power button. Then say, "
        f"within {hours:.3g} hours, which card is in, with the {label}:",
        f"  {confirm_command(journal)}",
    ]
    return "\n".join(filter(None, lines))


def confirm_command(journal: "Journal") -> str:
    return _confirm_command(journal.outline)


def _confirm_command(run: Outline) -> str:
    macs = " ".join(f"{name}=MAC" if run.lost else "MAC" for name in run.card)
    serial = " --serial SERIAL" if run.new_board else ""
    return f"mac-update confirm {run.run_id} --mac {macs}{serial}"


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


def answer(journal: "Journal") -> Answer | None:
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


def confirm(directory: Path, said: Label) -> None:
    """Answer the request, or correct an earlier answer."""
    given = Answer(secrets.token_hex(4), said.macs, said.shape)
    write_durably(directory / ANSWER_FILE, json.dumps(asdict(given)).encode())


def require_serial(run: Outline, serial: str | None) -> None:
    """Demand a serial if the mainboard is replaced, and take none otherwise."""
    if run.new_board and not serial:
        raise InputError("give the serial number of the mainboard that is in now, with --serial")
    if serial and not run.new_board:
        raise InputError(
            "this run was not begun with --mainboard, so it takes no other BMC. Confirm without "
            f"--serial. If the mainboard is new, then run 'mac-update recover {run.run_id} "
            "--give-up', and 'mac-update adopt' with --serial and --take-maintenance"
        )


def read_label(run: Outline, words: Sequence[str], serial: str | None = None) -> Label:
    """Match what a person typed with the run's NICs, or say why it cannot be so."""
    require_serial(run, serial)
    if run.lost and not all("=" in word for word in words):
        raise InputError(f"name each NIC: {_confirm_command(run)}")
    said = label.read(words, run.card, run.others, serial)
    label.require_unused({name: run.vifs[name] for name in said.shape.lost})
    if not said.macs.keys() & run.card.keys():
        raise InputError("the card has to have a port. If none is in, put the old one back")
    return said


def require_none_open(runs: Path, node_uuid: str) -> None:
    """Refuse a node for which this state folder has a request, even if its mark has been lost."""
    for directory in (file.parent for file in runs.glob(f"*/{REQUEST_FILE}")):
        if pending_request(directory) and node_of(directory) == node_uuid:
            raise Refused(
                f"run {directory.name} sent a technician to it, who has not answered. Once the "
                f"server is closed, run 'mac-update confirm {directory.name} --mac MAC'"
            )


def _switch_port(change: "NicChange") -> str:
    link = change.ironic_port.link if change.ironic_port else {}
    switch = link.get("switch_info") or link.get("switch_id")
    return " ".join(filter(None, (switch, link.get("port_id"))))


def _listed(**facts: str | None) -> str:
    known = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    return f" ({known})" if known else ""
