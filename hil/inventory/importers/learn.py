"""Fill in a draft with what BMCs and Ironic already know. Every question only reads."""

import collections
import contextlib
import hashlib
import ssl
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hil import bmc_address, bmc_identity
from hil.drivers import open_bmc
from hil.drivers.redfish.bmc import RedfishBmc
from hil.errors import HilError
from hil.inventory.importers.draft import Draft, Entry, canonical, filled, pci_slot
from hil.model import BmcAccess, BmcIdentity, Mac, Node

TOPICS = ("identity", "instance", "cards")
# It trusts whoever answers at the address, so `all` leaves it out.
FINGERPRINT = "fingerprint"
AT_ONCE = 8
HANDSHAKE_TIMEOUT = 10


@dataclass
class _Answer:
    identity: BmcIdentity = field(default_factory=BmcIdentity)
    macs: tuple[Mac, ...] = ()
    cards: Mapping[str, Iterable[str]] = field(default_factory=dict)


def trust(draft: Draft, ca_file: Path) -> None:
    for entry, _ in _over_https(draft):
        entry.data["bmc"]["ca_file"] = str(ca_file.absolute())


def pin_certificates(draft: Draft) -> list[str]:
    """Pin each BMC's certificate, sending no password. Return the nodes that showed none."""
    unpinned = [pair for pair in _over_https(draft) if "ca_file" not in pair[0].data["bmc"]]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        pinned = list(pool.map(lambda pair: _pin(*pair), unpinned))
    return [entry.data["name"] for (entry, _), ok in zip(unpinned, pinned, strict=True) if not ok]


def _over_https(draft: Draft) -> list[tuple[Entry, bmc_address.Location]]:
    pairs = zip(draft.entries, draft.inventory().nodes, strict=True)
    located = [(entry, bmc_address.locate(node.bmc)) for entry, node in pairs if node.bmc]
    return [(entry, place) for entry, place in located if place.secure]


def _pin(entry: Entry, place: bmc_address.Location) -> bool:
    try:
        shown = ssl.get_server_certificate((place.host, place.port), timeout=HANDSHAKE_TIMEOUT)
    except OSError as error:
        entry.notes.append(f"its BMC showed no certificate: {error}")
        return False
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(shown)).hexdigest()
    entry.data["bmc"]["fingerprint"] = digest
    entry.notes.append(f"learnt from its BMC, unverified: its certificate's SHA-256 is {digest}")
    return True


def from_bmcs(draft: Draft, topics: Collection[str], password_env: str | None) -> list[str]:
    """Ask the BMCs. Return the nodes whose BMC could not be asked, or may be another server's."""
    pairs = zip(draft.entries, draft.inventory(password_env).nodes, strict=True)
    asked = [
        (entry, node, node.bmc)
        for entry, node in pairs
        if node.bmc and ("identity" in topics or node.bmc.protocol == "redfish")
    ]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        answers = list(pool.map(lambda each: _ask(each[2], "cards" in topics), asked))
    identities = [answer.identity for answer in answers if isinstance(answer, _Answer)]
    seen = collections.Counter(number for one in identities for number in {one.uuid, one.serial})
    failed = []
    for (entry, node, access), answer in zip(asked, answers, strict=True):
        if isinstance(answer, HilError):
            trouble: str | None = f"its BMC could not be asked: {answer}"
        elif not (trouble := _doubt(node, access, answer)):
            take_cards(entry, answer.cards, "its BMC")
            if "identity" in topics:
                trouble = _take_identity(entry, answer.identity, seen)
        if trouble:
            entry.notes.append(trouble)
            failed.append(node.name)
    return failed


def _ask(access: BmcAccess, cards: bool) -> _Answer | HilError:
    try:
        with contextlib.closing(open_bmc(access)) as bmc:
            # Only Redfish can tell which ports share a card.
            listed = bmc.cards() if cards and isinstance(bmc, RedfishBmc) else {}
            return _Answer(bmc.identity(), bmc.host_macs(), listed)
    except HilError as error:
        return error


def _doubt(node: Node, access: BmcAccess, answer: _Answer) -> str | None:
    """Say why this may be another server's BMC, whose identity would then guard nothing."""
    if access.uuid or access.serial:
        return bmc_identity.mismatch(access, answer.identity)
    listed = {*answer.macs, *(mac for macs in answer.cards.values() for mac in macs)}
    if listed and not listed & {nic.mac for nic in node.nics}:
        return (
            f"its BMC lists none of its MACs, so nothing is taken from it. If "
            f"{_shown(_numbers(answer.identity))} is this server, add that to its bmc"
        )
    return None


def _take_identity(entry: Entry, identity: BmcIdentity, seen: Mapping[Any, int]) -> str | None:
    own = {key: number for key, number in _numbers(identity).items() if seen[number] == 1}
    bmc = entry.data["bmc"]
    if new := {key: number for key, number in own.items() if key not in bmc}:
        bmc |= new
        entry.notes.append(f"learnt from its BMC: {_shown(new)}")
    if bmc.keys() & {"uuid", "serial"}:
        return None
    return "its BMC reports no UUID or serial that tells it from other servers"


def _numbers(identity: BmcIdentity) -> dict[str, str]:
    reported = filled(uuid=identity.uuid, serial=identity.serial)
    return {key: text for key, text in reported.items() if not bmc_identity.is_placeholder(text)}


def _shown(numbers: Mapping[str, str]) -> str:
    return ", ".join(f"{key} {number}" for key, number in numbers.items()) or "it"


def take_instance(entry: Entry, node: Mapping[str, Any]) -> None:
    """Give the entry the node's instance, with a note of the name and project that Nova gave."""
    if instance := node.get("instance_uuid"):
        entry.data["instance"] = instance
        info = node.get("instance_info") or {}
        about = filled(named=info.get("display_name"), project=info.get("project_name"))
        entry.notes.append(
            f"learnt from Ironic: instance {instance}{f' ({_shown(about)})' if about else ''}, "
            "which a swap would switch off"
        )


def take_inspection(entry: Entry, inventory: Mapping[str, Any]) -> None:
    cards = collections.defaultdict(list)
    for interface in inventory.get("interfaces") or []:
        if slot := pci_slot(interface.get("pci_address")):
            cards[slot].append(interface.get("mac_address"))
    take_cards(entry, cards, "Ironic's inspection")


def note_unplaced(draft: Draft) -> None:
    for entry in draft.entries:
        if sum("slot" not in nic for nic in entry.data["nics"]) > 1:
            entry.notes.append(
                "nothing tells which of its NICs share a card: give those the same slot"
            )


def take_cards(entry: Entry, cards: Mapping[str, Iterable[str]], source: str) -> None:
    for slot, macs in cards.items():
        ports = set(map(canonical, macs))
        nics = [nic for nic in entry.data["nics"] if nic["mac"] in ports]
        # A slot that the user's file gives stands, and says which card that NIC is on.
        if nics and not any("slot" in nic for nic in nics):
            for nic in nics:
                nic["slot"] = slot
            names = " and ".join(nic["name"] for nic in nics)
            entry.notes.append(f"learnt from {source}: the card in {slot} has {names}")
            if unlisted := ports - {nic["mac"] for nic in nics} - {None}:
                others = ", ".join(sorted(map(str, unlisted)))
                entry.notes.append(f"that card also has {others}: add it to nics if it is cabled")
