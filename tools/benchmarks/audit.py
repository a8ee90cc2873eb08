#!/usr/bin/env python3
"""`mac-update audit` with no inventory on 1,000 nodes, against listing those nodes and ports.

The other side is a program that reads Ironic's two lists with the same client, and nothing of
Neutron. One fake node is enrolled through the APIs, and its rows are copied in the lab's database.
"""

import json
import os
import re
import sys
from pathlib import Path

import turns

from hil.lab.parts.core import PROVIDER_NETWORK, STORE
from mac_update_tempest import clouds_yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import DrivenLab, booted

NODES, WITH_VIF, LIMIT, MOST_REQUESTS = 1000, 800, 3, 20
ROUNDS = turns.rounds_asked_for(default=5)
LISTING = """
from mac_update_tempest import clouds_yaml
ironic = clouds_yaml.connect().ironic
print(*(len(ironic.list_resources(kind)) for kind in ("nodes", "ports")))
"""
# The values of the copy with the number `seq`. Ids begin above any that the lab has used.
ID = "100000 + seq"
UUID = "concat('{}', '-0000-4000-8000-', lpad(seq, 12, 0))".format
MAC = "concat('02:00:{}:00:', lpad(seq div 100, 2, 0), ':', lpad(seq mod 100, 2, 0))".format
ADDRESS = "inet_ntoa(inet_aton('{}') + seq)".format
VIF = UUID("cccccccc")


def sql(lab: DrivenLab, statement: str) -> list[str]:
    argv = ["mariadb", "--no-defaults", f"--socket={STORE.socket}", "--skip-column-names", "ironic"]
    done = lab.run(*argv, input=statement)
    if done.returncode:
        sys.exit(f"{statement}\n{done.stderr}")
    return done.stdout.splitlines()


def copy_row(lab: DrivenLab, table: str, where: str, copies: int, **changed: str) -> None:
    columns = [line.split()[0] for line in sql(lab, f"show columns from {table}")]
    values = ", ".join(changed.get(column, f"`{column}`") for column in columns)
    sql(lab, f"insert into {table} select {values} from {table}, seq_1_to_{copies} where {where}")


def enrol(lab: DrivenLab) -> None:
    """Give each node two ports, and most of them a VIF with an address and an address pair."""
    with lab.entered():
        cloud = clouds_yaml.connect()
        [network] = cloud.ports.list_resources("/networks", name=PROVIDER_NETWORK)["networks"]
        node = cloud.ironic.create_resource("nodes", driver="fake-hardware", name="fake")["uuid"]
        for mac in ("02:00:01:00:00:00", "02:00:02:00:00:00"):
            nic = cloud.ironic.create_resource("ports", node_uuid=node, address=mac)
        pairs = [{"ip_address": "192.0.2.9"}]
        port = cloud.ports.create_port(
            network_id=network["id"], mac_address=mac, allowed_address_pairs=pairs
        )["port"]["id"]
        cloud.ironic.attach_vif(node, port, port_uuid=nic["uuid"])
    nodes, vifs = NODES - 1, WITH_VIF - 1
    named = {"id": ID, "uuid": UUID("00000000"), "name": "concat('fake-', seq)"}
    copy_row(lab, "ironic.nodes", f"uuid = '{node}'", nodes, **named)
    for card in ("01", "02"):
        vif = f"if(seq <= {vifs}, replace(internal_info, '{port}', {VIF}), '{{}}')"
        own = {"id": f"{card}00000 + seq", "uuid": UUID(card * 4), "address": MAC(card)}
        where = f"address = '02:00:{card}:00:00:00'"
        copy_row(lab, "ironic.ports", where, nodes, node_id=ID, internal_info=vif, **own)
    where = f"id = (select standard_attr_id from neutron.ports where id = '{port}')"
    copy_row(lab, "neutron.standardattributes", where, vifs, id=ID)
    own = {"mac_address": MAC("02"), "standard_attr_id": ID}
    copy_row(lab, "neutron.ports", f"id = '{port}'", vifs, id=VIF, **own)
    own = {"mac_address": MAC("02"), "ip_address": ADDRESS("198.18.0.0"), "port_id": VIF}
    tables = "ml2_port_bindings ipallocations allowedaddresspairs portsecuritybindings"
    for table in (*tables.split(), "securitygroupportbindings"):
        copy_row(lab, f"neutron.{table}", f"port_id = '{port}'", vifs, **own)


def check(lab: DrivenLab) -> int:
    """See that the audit finds one port that is made wrong, and count its requests."""
    wrong = "update neutron.ports set mac_address = '02:00:{}:00:07:77' where standard_attr_id = {}"
    sql(lab, wrong.format("03", 100777))
    done = lab.run("mac-update", "audit", "--json", "--debug")
    sql(lab, wrong.format("02", 100777))
    found = json.loads(done.stdout)
    differing = [node["node"] for node in found["nodes"] if node["verdict"] == "differs"]
    if (differing, found["total"]["ok"]) != (["fake-777"], WITH_VIF - 1):
        sys.exit(f"the audit is wrong: {found['total']}, {differing[:5]}")
    paths = re.findall(r"clouds_yaml: (\w+) \w+://[^/]+([^?\s]*)", done.stderr)
    print(f"{len(paths)} requests for {NODES} nodes (limit {MOST_REQUESTS}):", *sorted(set(paths)))
    return int(not 0 < len(paths) <= MOST_REQUESTS)


def main() -> int:
    with booted("--nodes", 0) as lab:
        enrol(lab)

        def audit() -> None:
            assert f"Servers: {NODES} " in lab.run("mac-update", "audit", check=True).stdout

        def listing() -> None:
            counts = lab.run(sys.executable, "-c", LISTING, check=True).stdout
            assert counts == f"{NODES} {2 * NODES}\n"

        too_many = check(lab)
        slow = turns.compare(f"audit of {NODES} nodes, listing", audit, listing, LIMIT, ROUNDS)
    print(f"load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return too_many | slow


if __name__ == "__main__":
    sys.exit(main())
