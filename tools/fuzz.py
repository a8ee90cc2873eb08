#!/usr/bin/env python3
"""Fuzz our parsers with atheris: tools/fuzz.py TARGET [-max_total_time=120] [libFuzzer's flags].

A parser may refuse its input with a HilError. Any other exception is a finding, and so is an
import whose output does not load, or opts a node in. Crashing inputs are saved as crash-*.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hil"]):
    from hil import userfile
    from hil.errors import HilError
    from hil.guest import dhcp_client, leases, links
    from hil.guest.pins import finder
    from hil.inventory import importers, reader, readiness
    from hil.model import Mac
    from hil.userfile.text import decode

ROOT = Path(__file__).resolve().parent.parent
MAC = Mac("02:00:5e:10:00:01")


def fuzz_inventory(data: bytes) -> None:
    with contextlib.suppress(HilError):
        for node in reader.build(userfile.parse_yaml(decode(data, "f"), "f"), Path()).nodes:
            readiness.lacks(node)


def fuzz_import(data: bytes) -> None:
    try:
        draft = importers.from_text(decode(data, "f"), "f")
        printed = draft.render().encode()
    except HilError:
        return
    draft.remarks()
    nodes = reader.build(userfile.parse_yaml(decode(printed, "out"), "out"), Path()).nodes
    assert [node.name for node in nodes] == [entry.data["name"] for entry in draft.entries]
    assert not any(node.allow_swap for node in nodes)


def fuzz_leases(data: bytes) -> None:
    leases.parse_client_lease(data)
    text = data.decode(errors="replace")
    reservations = leases.parse_dnsmasq_hosts(text)
    with contextlib.suppress(HilError):
        leases.stale_leases(reservations, leases.parse_dnsmasq_leases(text), now=1)


def fuzz_guest(data: bytes) -> None:
    text = data.decode(errors="replace")
    with contextlib.suppress(HilError):
        links.find_interface(links.parse_interfaces(text), MAC)
    with contextlib.suppress(HilError):
        finder.parse_pins(text, MAC)
    dhcp_client.client_of(text, "eth0")


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in ROOT.glob(pattern)]


SMALL_INVENTORY = f"""version: 1
nodes:
- {{name: a, nics: [{{name: n, mac: {MAC}}}], ssh: {{username: u, key_file: ~/k}}}}
"""
LEASES = [
    f"0 {MAC} 192.0.2.10 * *\nduid 00:03\n19 42 2001:db8::10 web 00:03\n".encode(),
    f"{MAC},tag:dhcpv6,web,192.0.2.10,[2001:db8::10]\n".encode(),
    b"lease {\n fixed-address 192.0.2.9;\n}\nSERVER_ADDRESS=192.0.2.1\n",
    bytes(236) + b"\x63\x82\x53\x63\x35\x01\x05\x00\x36\x04\xc0\x00\x02\x01\xff",
]
ANSWERS = [
    f"2: eth0@if3: <UP> mtu 9\\ link/ether {MAC} brd\n2: eth0  inet6 fe80::1/64 scope\n".encode(),
    f"kind udev\nfile /etc/a\n3:mac={MAC} # c\nunread /etc/b\n".encode(),
    b"process udhcpc\t-i\teth0\t\nprocess dhclient\t-pf\tp\teth0\nprocess dhcpcd: eth0 [ip4]\n",
]
TARGETS = {
    "inventory": (fuzz_inventory, [SMALL_INVENTORY.encode(), *files("etc/inventory.yaml.sample")]),
    "import": (fuzz_import, files("etc/inventory.csv", "tests/unit/inventory/samples/*")),
    "leases": (fuzz_leases, LEASES),
    "guest": (fuzz_guest, ANSWERS),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    target, seeds = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory(prefix="mac-update-fuzz-") as corpus:
        for index, seed in enumerate(seeds):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup(
            [sys.argv[0], "-max_total_time=120", "-timeout=20", *sys.argv[2:], corpus], target
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
