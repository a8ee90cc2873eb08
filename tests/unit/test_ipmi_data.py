"""The bytes of a FRU and of a serial console."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.ipmi_sim import fru

from hil.drivers.ipmi.console import plain_text
from hil.drivers.ipmi.fru import GET_SIZE, read_fru
from hil.drivers.ipmi.session import Failure

SEEDED = settings(derandomize=True, max_examples=100, deadline=None)


def chip(image, longest=255, code=0xC8, unit=1, sends=255):
    """A BMC that refuses a read of over `longest` bytes with `code`, and cuts one to `sends`."""

    def ask(_, command, data):
        if command == GET_SIZE:
            return len(image).to_bytes(2, "little") + bytes([unit - 1])
        offset, count = unit * (data[1] + 256 * data[2]), unit * data[3]
        if count > longest:
            raise Failure("refused", code=code)
        part = image[offset : offset + min(count, sends)]
        return bytes([len(part) // unit]) + part

    return ask


def serials(ask):
    return {key.split()[0]: text for key, text in read_fru(ask).items() if key.endswith("serial")}


@SEEDED
@given(
    st.text("ABCXYZ0189-é", min_size=2, max_size=63),
    st.integers(2, 40),
    st.sampled_from([0xC7, 0xC8, 0xC9, 0xCA]),
    st.sampled_from([1, 2]),
    st.sampled_from([6, 16, 255]),
)
def test_a_serial_is_read_however_the_bmc_hands_it_out(serial, longest, code, unit, sends):
    found = serials(chip(fru(serial), longest, code, unit, sends))
    assert found == {"product": serial, "chassis": "CH0001", "board": "BO0001"}


@SEEDED
@given(st.dictionaries(st.integers(0, len(fru()) - 1), st.integers(0, 255)), st.integers(0, 200))
def test_any_damage_is_read_without_a_crash(damage, length):
    image = bytes(damage.get(at, byte) for at, byte in enumerate(fru()))[:length]
    assert all(isinstance(text, str) and text for text in read_fru(chip(image)).values())


def test_a_damaged_area_leaves_the_others():
    image = bytearray(fru())
    image[8] = 0xFF
    assert serials(chip(bytes(image))) == {"product": "PR0001", "board": "BO0001"}


def test_half_a_serial_is_none():
    image = fru()
    assert "product" not in serials(chip(image[: image.index(b"PR0001") + 4]))


@pytest.mark.parametrize(
    ("field", "serial"),
    [(b"\x43\x01\x0b\x07", "010-07"), (b"\xc8AB12\0old", "AB12"), (b"\xc6AB12\xff\xff", "AB12")],
)
def test_encodings_and_padding(field, serial):
    assert serials(chip(fru(field)))["product"] == serial


def test_the_number_of_a_chassis_with_several_servers_is_left_out():
    assert "chassis" not in serials(chip(fru(chassis_type=0x19)))


def test_a_busy_chip_is_not_a_blank_one():
    with pytest.raises(Failure, match="busy"):
        read_fru(chip(fru(), longest=0, code=0x81))


def test_a_firmware_screen_reads_as_lines():
    screen = b"\x1b[0m\x1b[2J\x1b[01;01HPXE-E61\x1b[02;01HNo boot\x07 device\x1b(B\r\r\n\x00\xff"
    assert plain_text(screen).split("\n") == ["", "PXE-E61", "No boot device", "\ufffd"]


@SEEDED
@given(st.binary())
def test_no_control_character_leaves_the_console(printed):
    assert plain_text(printed).replace("\n", "").replace("\t", "").isprintable()
