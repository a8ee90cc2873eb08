"""Whether the BMC is the inventory's, and Ironic's. No address here is dialled."""

import contextlib
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.bmc_address import compare, from_driver_info, locate
from hil.bmc_identity import is_placeholder, mismatch
from hil.errors import InputError
from hil.model import BmcAccess, BmcIdentity
from hil.secret import Secret
from hil.snapshot import IronicNode

SEEDED = settings(derandomize=True, max_examples=100, deadline=None)
UUID = "4c4c4544-0058-4b10-8032-b7c04f513933"
V4, V6, SYSTEMS = "192.0.2.7", "2001:db8::7", "/redfish/v1/Systems"


def access(protocol="redfish", address=V4, **more):
    return BmcAccess(protocol, address, "admin", Secret(env="UNUSED"), **more)


def verdict(ours, driver, **driver_info):
    bmcs, system = from_driver_info(driver, driver_info)
    return compare(ours, IronicNode("u", "active", bmcs=bmcs, bmc_system=system))


@pytest.mark.parametrize(
    "number",
    [
        *("", "   ", "N/A", "None", "Not Specified", "To Be Filled By O.E.M.", "Default string"),
        *("System Serial Number", "Base Board Serial Number", "Type2 - Board Serial Number"),
        *("0", "XXXXXXXX", "..........", "0123456789", "123456789", "SYS-1234567890"),
        "0123456789ABC",
        *(str(uuid.UUID(int=0)), str(uuid.UUID(int=2**128 - 1))),
        *("03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009"),
    ],
)
def test_placeholders(number):
    assert is_placeholder(number)
    assert mismatch(access(serial=number), BmcIdentity(serial=number))


@pytest.mark.parametrize("number", ["7XK2Q93", "CZ2D1X0ABC", "S123456X9", "12345679", "NA1", UUID])
def test_real_numbers_are_no_placeholders(number):
    assert not is_placeholder(number)


@pytest.mark.parametrize(
    ("ours", "words"),
    [
        ({"serial": " cn123"}, None),
        ({"serial": "7XK2Q93", "uuid": UUID.upper()}, None),
        ({"serial": "N/A", "uuid": UUID}, None),
        ({"serial": "CN124", "uuid": UUID}, "the inventory's serial is CN124"),
        ({"serial": "CN123", "uuid": f"5{UUID[1:]}"}, "the inventory's uuid is 5"),
        ({"serial": "CN12"}, "serial: CN123, SKU: 7XK2Q93"),
        ({"serial": "N/A"}, "only a factory placeholder"),
        ({}, "if it is the right server, add that"),
    ],
)
def test_every_number_of_the_inventory_must_match(ours, words):
    found = mismatch(access(**ours), BmcIdentity(UUID, "CN123", other_serials={"SKU": "7XK2Q93"}))
    assert words in found if words else found is None


@SEEDED
@given(st.uuids(version=4), st.uuids(version=4))
def test_a_uuid_matches_itself_in_any_byte_order_and_no_other(one, other):
    reported = BmcIdentity(str(uuid.UUID(bytes=one.bytes_le)))
    assert mismatch(access(uuid=one.hex), reported) is None
    assert one == other or mismatch(access(uuid=str(other)), reported)


@pytest.mark.parametrize(
    ("driver", "key"),
    [
        *(("ipmi", "ipmi_address"), ("intel-ipmi", "ipmi_address"), ("ibmc", "ibmc_address")),
        *(("redfish", "redfish_address"), ("idrac", "redfish_address"), ("idrac", "drac_address")),
        *(("ilo", "ilo_address"), ("ilo5", "ilo_address"), ("irmc", "irmc_address")),
    ],
)
@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
@pytest.mark.parametrize(("ours", "theirs"), [(V4, V4), (V6, "[2001:DB8:0::7]"), (f"[{V6}]", V6)])
def test_every_driver_is_compared(driver, key, protocol, ours, theirs):
    assert verdict(access(protocol, ours), driver, **{key: theirs}) is None
    level, text = verdict(access(protocol, ours), driver, **{key: theirs.replace("7", "8")})
    assert level == "refuse" and "but the inventory at" in text


@pytest.mark.parametrize(
    ("ours", "driver_info", "level"),
    [
        (access(address="BMC.example."), {"redfish_address": "https://bmc.example/"}, None),
        (access(address=f"http://{V4}"), {"redfish_address": V4}, None),
        (access(address="bmc.example"), {"redfish_address": V4}, "refuse"),
        (access(port=8001), {"redfish_address": f"https://{V4}:8002"}, "refuse"),
        (access(address=V6, port=8001), {"redfish_address": f"https://[{V6}]:8001"}, None),
        (access("ipmi", port=6231), {"ipmi_address": V4, "ipmi_port": "6231"}, None),
        (access("ipmi", port=6231), {"ipmi_address": V4, "ipmi_port": 6232}, "refuse"),
        (access("ipmi", port=6231), {"redfish_address": f"{V4}:8000"}, "warn"),
        (access("ipmi"), {"ipmi_address": V4, "ipmi_bridging": "single"}, "refuse"),
        (access(system="A"), {"redfish_address": V4, "redfish_system_id": f"{SYSTEMS}/A/"}, None),
        (
            access(system="B"),
            {"redfish_address": V4, "redfish_system_id": f"{SYSTEMS}/A"},
            "refuse",
        ),
        (access(address=f"{V4}{SYSTEMS}/B"), {"redfish_address": f"{V4}{SYSTEMS}/A"}, "refuse"),
        (access(), {"redfish_address": V4, "redfish_system_id": f"{SYSTEMS}/A"}, None),
        (access(), {}, "warn"),
    ],
)
def test_ports_names_and_systems(ours, driver_info, level):
    driver = "ipmi" if "ipmi_address" in driver_info else "redfish"
    found = verdict(ours, driver, **driver_info)
    assert (found and found[0]) == level


def test_the_address_of_a_former_driver_proves_nothing():
    stale = {"redfish_address": "192.0.2.8", "ipmi_address": V4}
    assert verdict(access("ipmi"), "redfish", **stale)[0] == "refuse"


def test_a_password_in_ironics_address_is_not_shown():
    assert "planted" not in verdict(access(), "redfish", redfish_address="a:planted@192.0.2.8")[1]


@SEEDED
@given(st.text("htps:/[]@.1af% ", max_size=16))
def test_any_address_is_compared_without_a_crash_and_agrees_with_itself(address):
    found = verdict(access(address=address), "redfish", redfish_address=address)
    with contextlib.suppress(InputError):
        locate(access(address=address))
        assert found is None or address != address.strip()
