"""Finding the MAC that nobody noted."""

import pytest
from support.sample_server import NEW, NEW_2, OLD

from hil.errors import InputError, Refused
from hil.swap import candidates


@pytest.fixture
def find(world):
    world.bmc_lists_macs = True

    def look(before=()):
        rig = world.rig()
        rig.clock = world.clock
        return candidates.find(rig, {"nic0": OLD}, before)

    yield look
    assert world.changes == []


def test_the_one_unknown_mac_in_the_old_ones_place_is_taken(world, find):
    world.card = [NEW]
    assert find() == {"nic0": NEW}


@pytest.mark.parametrize("card", [[OLD], [OLD, NEW], [NEW, NEW_2]])
def test_any_other_list_leaves_a_doubt(world, find, card):
    world.card = card
    with pytest.raises(InputError, match="Nothing was written") as doubt:
        find()
    assert all(mac in str(doubt.value) for mac in card)


def test_a_nic_that_was_there_before_is_no_candidate(world, find):
    world.card = [NEW_2, NEW]
    assert find(before=[NEW_2, OLD]) == {"nic0": NEW}
    world.inspected = [OLD, NEW_2]
    assert find() == {"nic0": NEW}
    world.card = [NEW_2]
    with pytest.raises(InputError, match="lists 0 unknown"):
        find()


def test_the_inspection_and_the_wire_only_suggest(world, find):
    world.bmc_lists_macs, world.card, world.inspected = False, [NEW], [NEW]
    world.boot()
    with pytest.raises(InputError, match=f"inspection found {NEW}; .* on the wire {NEW}"):
        find()


def test_another_servers_bmc_is_not_believed(world, find):
    world.card, world.system_uuid = [NEW], "0b7e6f1c-0c0f-4c58-9d53-0a8f4f0b7e22"
    with pytest.raises(Refused, match="its BMC reports"):
        find()
