"""What `--learn` takes and what it declines. tests/protocol and tests/lab ask real services."""

from types import SimpleNamespace

import pytest

from hil.errors import BmcUnavailable
from hil.inventory import importers
from hil.inventory.importers import learn as learning
from hil.model import BmcIdentity, Mac

FIRST, SECOND, THIRD, FOURTH = (Mac(f"02:00:5e:10:00:0{digit}") for digit in "1234")
UUID = "6f1c1a52-0c0f-4c58-9d53-0a8f4f0b7e11"
SHEET = f"name,mac,bmc,serial\nn1,{FIRST} {SECOND},a,\nn2,{THIRD},b,\n"


@pytest.fixture
def learn(monkeypatch):
    def learn(a, b, sheet=SHEET, macs=()):
        def open_bmc(access):
            if not (identity := {"a": a, "b": b}[access.address]):
                raise BmcUnavailable("it does not answer")
            return SimpleNamespace(identity=lambda: identity, host_macs=lambda: macs, close=dict)

        monkeypatch.setattr(learning, "open_bmc", open_bmc)
        draft = importers.from_text(sheet, "sheet")
        failed = learning.from_bmcs(draft, ["identity"], None)
        numbers = [(node.bmc.uuid, node.bmc.serial) for node in draft.inventory().nodes]
        return numbers, failed, "\n".join(draft.remarks())

    return learn


def test_one_silent_bmc_does_not_stop_the_others(learn):
    numbers, failed, notes = learn(BmcIdentity(UUID, "7XK2Q13"), None)
    assert (numbers, failed) == ([(UUID, "7XK2Q13"), (None, None)], ["n2"])
    assert f"n1: learnt from its BMC: uuid {UUID}, serial 7XK2Q13" in notes
    assert "n2: its BMC could not be asked: it does not answer" in notes


@pytest.mark.parametrize(
    ("one", "other"), [("7XK2Q13", "7XK2Q13"), ("To Be Filled By O.E.M.", "0")]
)
def test_a_number_that_other_servers_have_is_not_taken(learn, one, other):
    numbers, failed, notes = learn(BmcIdentity(UUID, one), BmcIdentity(None, other))
    assert (numbers, failed) == ([(UUID, None), (None, None)], ["n2"])
    assert "n2: its BMC reports no UUID or serial that tells it from other servers" in notes


def test_nothing_is_taken_from_a_bmc_that_lists_another_servers_macs(learn):
    numbers, failed, notes = learn(BmcIdentity(UUID), BmcIdentity(None, "7XK2Q14"), macs=[FIRST])
    assert (numbers, failed) == ([(UUID, None), (None, None)], ["n2"])
    assert "n2: its BMC lists none of its MACs" in notes


def test_nothing_is_taken_from_a_bmc_that_contradicts_the_sheet(learn):
    sheet = SHEET.replace(",b,", ",b,CZ20470XYZ")
    numbers, failed, notes = learn(BmcIdentity(None, "7XK2Q13"), BmcIdentity(UUID, "X9"), sheet)
    assert (numbers[1], failed) == ((None, "CZ20470XYZ"), ["n2"])
    assert "CZ20470XYZ" in notes and "X9" in notes


def test_the_functions_of_one_pci_device_are_one_card():
    draft = importers.from_text(SHEET.replace(THIRD, f"{THIRD} 02:00:5e:10:00:05"), "sheet")
    places = {FIRST: "0000:3b:00.0", SECOND.upper(): "0000:3B:00.1", FOURTH: "0000:3b:00.2"}
    found = [{"mac_address": mac, "pci_address": at} for mac, at in places.items()]
    learning.take_inspection(draft.entries[0], {"interfaces": [*found, {"mac_address": THIRD}]})
    learning.note_unplaced(draft)
    slots = [[nic.slot for nic in node.nics] for node in draft.inventory().nodes]
    assert slots == [["PCI 0000:3b:00"] * 2, [None] * 2]
    assert {
        "n1: learnt from Ironic's inspection: the card in PCI 0000:3b:00 has nic0 and nic1",
        f"n1: that card also has {FOURTH}: add it to nics if it is cabled",
        "n2: nothing tells which of its NICs share a card: give those the same slot",
    } <= set(draft.remarks())


def test_the_instance_is_shown_with_its_name():
    draft = importers.from_text(SHEET, "sheet")
    about = {"display_name": "db\n1", "project_name": "shop"}
    learning.take_instance(draft.entries[0], {"instance_uuid": UUID, "instance_info": about})
    learning.take_instance(draft.entries[1], {"instance_uuid": None})
    assert [node.instance for node in draft.inventory().nodes] == [UUID, None]
    assert f"# learnt from Ironic: instance {UUID} (named db 1, project shop)" in draft.render()
