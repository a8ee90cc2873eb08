"""The file of naming rules, and the survey of NICs that it is made from."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.pinned_files import NEW, OLD, OLD2

from hil.guest import Interface
from hil.guest.pins.naming_rules import Rules
from hil.guest.pins.nics import Hardware, Nic, Position, parse_survey
from hil.model import Mac

quick = settings(derandomize=True, deadline=None, max_examples=100)
PCI = "/sys/devices/pci0000:00/0000:00:02.0/0000:3b:00.0"
PRESENT = [Interface("lan0", OLD, (), True), Interface("lan1", OLD2, (), True)]


def mac(number):
    return Mac(f"02:00:5e:10:00:{number:02x}")


def server(macs):
    nics = [
        Nic(f"lan{slot}", own, Position(f"0000:0{slot}:00.0", 0), PCI)
        for slot, own in enumerate(macs)
    ]
    return Hardware([], nics, frozenset(nic.position.slot for nic in nics))


@quick
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 8), st.booleans()), max_size=6))
def test_after_any_swaps_each_card_has_one_name_and_a_repeat_changes_nothing(swaps):
    macs, text = [mac(number) for number in range(3)], None

    def unpinned(text, hardware, successors):
        rules = Rules.parse(text)
        rules.add(hardware, successors)
        return rules.render(hardware)

    for slot, number, known in swaps:
        if (new := mac(number)) in macs:
            continue
        hardware = server(macs)
        successors = {hardware.nics[slot]: new if known else None}
        text = unpinned(text, hardware, successors)
        assert unpinned(text, hardware, successors) == text
        rules = Rules.parse(text)
        listed = [one for known_as in rules.macs.values() for one in known_as]
        assert len(listed) == len(set(listed))
        assert all(nic.mac in rules.macs[nic.name] for nic in hardware.nics)
        assert rules.names_successor(hardware.nics[slot], new if known else None)
        macs[slot] = new


def test_a_card_that_is_known_under_another_name_is_no_successor():
    hardware, rules = server([OLD, OLD2]), Rules()
    rules.add(hardware, {hardware.nics[0]: None, hardware.nics[1]: NEW})
    assert not rules.names_successor(hardware.nics[0], NEW)


def facts(name, port):
    return f"nic:{name} path {PCI}\nnic:{name} dev_port {port}\n"


def test_ports_that_share_an_address_are_told_apart_by_their_number():
    found = parse_survey(facts("lan0", 0) + facts("lan1", 1), PRESENT).nics
    assert [nic.position for nic in found] == [Position("0000:3b:00.0", n, True) for n in (0, 1)]
    found = parse_survey(facts("lan0", 0) + facts("lan1", 0), PRESENT).nics
    assert [nic.position for nic in found] == [None, None]


def test_a_virtual_function_is_no_card():
    said = facts("lan0", 0) + facts("lan1", 0) + "nic:lan1 virtual yes\n"
    assert [nic.name for nic in parse_survey(said, PRESENT).nics] == ["lan0"]


@quick
@given(st.integers(0, 150), st.text(max_size=4))
def test_a_damaged_survey_still_lists_the_nics(at, noise):
    said = "guest cmdline ro\n" + facts("lan0", 0) + facts("lan1", 1)
    assert len(parse_survey(said[:at] + noise + said[at + 3 :], PRESENT).nics) == 2
