"""`mac-update audit` on a real cloud, BMC and guest."""

import json
import re

from support.server import Server

from hil.snapshot import PAIRS

GONE, VRRP = "a0:36:9f:77:88:99", "00:00:5e:00:01:07"


def test_it_only_looks_and_tells_a_stale_pair_from_a_virtual_routers(lab, tmp_path):
    server = Server(lab, tmp_path)
    server.assert_answers(server.mac)
    rack, *_ = server.arguments(server.entry() | {"allow_swap": False})
    port = server.first["port"]

    def audit(*words):
        done = lab.run("mac-update", "audit", *words, server.name, "--json", "--debug")
        assert set(re.findall(r"clouds_yaml: (\w+) ", done.stderr)) == {"GET"}
        [row] = json.loads(done.stdout)["nodes"]
        return done.returncode, row

    def set_pairs(pairs):
        with server.cloud() as cloud:
            cloud.update_port(port["id"], {PAIRS: pairs})

    commands = len(server.rack.commands())
    status, row = audit(rack)
    assert (status, row["states"]["guest"], row["states"]["pins"]) == (0, "ok", "ok"), row
    assert row["macs"]["ironic"] == row["macs"]["guest"] == [server.mac]
    assert all(command.startswith("read") for command in server.rack.commands()[commands:])

    set_pairs([{"ip_address": "192.0.2.7", "mac_address": mac} for mac in (GONE, VRRP)])
    try:
        status, row = audit()
    finally:
        set_pairs(port[PAIRS])
    [found] = row["findings"]
    assert (status, found["kind"], found["port"]) == (1, "pair", port["id"])
    assert (found["mac"], found["right_mac"]) == (GONE, server.mac)
