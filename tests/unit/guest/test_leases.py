import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.guest import leases
from hil.guest.leases import ClientLease, Lease, Reservation

OLD, NEW = "02:00:5e:10:00:01", "02:00:5e:10:00:02"


@pytest.mark.parametrize(
    ("lease", "stale"),
    [
        (f"1900000000 {OLD} 192.0.2.10 web *", [OLD]),
        (f"0 {OLD} 192.0.2.10 web *", [OLD]),
        (f"1700000000 {OLD} 192.0.2.10 web *", []),
        (f"1900000000 {NEW} 192.0.2.10 web *", []),
        (f"1900000000 {OLD} 192.0.2.11 web *", []),
    ],
)
def test_field_case_5_a_right_reservation_is_not_enough(lease, stale):
    reservations = leases.parse_dnsmasq_hosts(f"{NEW},192.0.2.10")
    found = leases.stale_leases(reservations, leases.parse_dnsmasq_leases(lease), now=1800000000)
    assert [one.mac for one in found] == stale


def test_field_case_6_ipv6_leases():
    text = (
        f"0 {NEW} 192.0.2.10 * *\n"
        "duid 00:03:00:01:02:00:5e:10:00:fe\n"
        f"1900000000 4242 2001:db8::10 web 00:03:00:01:{NEW}\n"
    )
    assert leases.parse_dnsmasq_leases(text) == [
        Lease("192.0.2.10", NEW, expires=0),
        Lease("2001:db8::10", None, 1900000000, f"00:03:00:01:{NEW}", iaid=4242),
    ]


def test_field_case_7_one_client_id_under_two_macs():
    client_id = "ff:00:00:00:01:00:02:00:00:ab:11:01:02:03:04:05:06:07:08"
    text = f"0 {OLD} 192.0.2.10 * {client_id}\n0 {NEW} 192.0.2.11 * {client_id}\n"
    found = [(lease.mac, lease.client_id) for lease in leases.parse_dnsmasq_leases(text)]
    assert found == [(OLD, client_id), (NEW, client_id)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"ADDRESS=192.0.2.10", ClientLease("192.0.2.10", None)),
        (b"SERVER_ADDRESS=192.0.2.1\nADDRESS=192.0.2.10\n", ClientLease("192.0.2.10", "192.0.2.1")),
        (
            b"lease {\n fixed-address 192.0.2.9;\n option dhcp-server-identifier 192.0.2.1;\n}\n"
            b"lease {\n fixed-address 192.0.2.10;\n}\n",
            ClientLease("192.0.2.10", None),
        ),
        (b"", None),
    ],
)
def test_field_case_8_clients_lease_files(content, expected):
    assert leases.parse_client_lease(content) == expected


def test_neutrons_host_lines():
    text = (
        f"{OLD},host-192-0-2-10.openstacklocal,192.0.2.10,set:port-1\n"
        f"{NEW},tag:dhcpv6,id:{OLD},web,[2001:db8::10],[2001:DB8::11]\n"
        f"# {OLD},192.0.2.12\n"
    )
    assert leases.parse_dnsmasq_hosts(text) == [
        Reservation((OLD,), ("192.0.2.10",)),
        Reservation((NEW,), ("2001:db8::10", "2001:db8::11")),
    ]


def test_a_cut_off_line_is_not_skipped():
    with pytest.raises(leases.LeaseFileError, match="line 2"):
        leases.parse_dnsmasq_leases(f"0 {NEW} 192.0.2.11 * *\n0 {OLD} 192.0")


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.binary(min_size=6, max_size=6), st.ip_addresses(v=4), st.integers(0, 2**32))
def test_any_lease_reads_back(mac, address, expires):
    [lease] = leases.parse_dnsmasq_leases(f"{expires} {mac.hex(':')} {address} * *\r\n")
    assert lease == Lease(str(address), mac.hex(":"), expires)
