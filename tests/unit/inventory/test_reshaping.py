"""A card's other number of ports, and a new mainboard, in files as people write them."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hil import inventory
from hil.errors import InputError
from hil.model import Mac
from hil.record import Board

MACS = [Mac(f"02:00:5e:10:00:{number:02x}") for number in range(10, 20)]
UUIDS = ["6f1c1a52-0c0f-4c58-9d53-0a8f4f0b7e11", "0b7e6f1c-0c0f-4c58-9d53-0a8f4f0b7e22"]
BMC = {"protocol": "ipmi", "address": "192.0.2.1", "username": "a", "password": {"env": "P"}}
RACK = f"""\
version: 2
nodes:
  - name: n1   # the noisy one
    nics:
      - name: a
        mac: {MACS[0]}
        slot: PCI 1
      # cabled last year
      - name: b
        mac: {MACS[1]}
        link: {{port_id: p2}}
    bmc:
      protocol: ipmi
      address: 192.0.2.1
      username: a
      password: {{env: P}}
      uuid: {UUIDS[0]}   # learnt
"""
STYLES = {
    "block": yaml.safe_dump,
    "flow": lambda data: yaml.safe_dump(data, default_flow_style=True),
    "mixed": lambda data: yaml.safe_dump(data, default_flow_style=None),
    "windows": lambda data: yaml.safe_dump(data).replace("\n", "\r\n").rstrip(),
    "json": json.dumps,
    "indented json": lambda data: json.dumps(data, indent=2),
}


def test_comments_and_layout_stay(tmp_path):
    (path := tmp_path / "rack.yaml").write_text(RACK)
    board = Board("S1", UUIDS[0], "S2", UUIDS[1])
    inventory.write_macs(path, "n1", {"a": MACS[2]}, {"nic0": MACS[3]}, ["b"], board)
    assert path.read_text() == (
        RACK.replace(MACS[0], MACS[2])
        .replace(
            f"name: b\n        mac: {MACS[1]}\n        link: {{port_id: p2}}",
            f'{{"name": "nic0", "mac": "{MACS[3]}", "slot": "PCI 1"}}',
        )
        .replace(
            f"uuid: {UUIDS[0]}", f'former_serial: "S1"\n      serial: "S2"\n      uuid: {UUIDS[1]}'
        )
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    style=st.sampled_from(list(STYLES)),
    lost=st.sets(st.sampled_from("abc"), max_size=2),
    added=st.integers(0, 2),
    numbers=st.sampled_from(
        [{"serial": "S1"}, {"uuid": UUIDS[0]}, {"serial": "S1", "uuid": UUIDS[0]}]
    ),
    new_uuid=st.sampled_from([None, UUIDS[1]]),
)
def test_any_shape_reads_back_and_can_be_written_twice(
    tmp_path_factory, style, lost, added, numbers, new_uuid
):
    nics = [{"name": name, "mac": str(mac)} for name, mac in zip("abc", MACS, strict=False)]
    other = {"name": "n2", "nics": [{"name": "a", "mac": str(MACS[9])}]}
    data = {"version": 2, "nodes": [{"name": "n1", "nics": nics, "bmc": BMC | numbers}, other]}
    path = tmp_path_factory.mktemp("rack") / "rack.yaml"
    path.write_bytes(STYLES[style](data).encode())
    more = {f"nic{number}": MACS[5 + number] for number in range(added)}
    for _ in range(2):
        inventory.write_macs(path, "n1", {}, more, lost, Board("S1", None, "S2", new_uuid))
    node, untouched = inventory.load(path).nodes
    assert [nic.name for nic in node.nics] == [*(one for one in "abc" if one not in lost), *more]
    assert (node.bmc.serial, node.bmc.former_serial, node.bmc.uuid) == ("S2", "S1", new_uuid)
    assert untouched.nics[0].mac == MACS[9]
    if "json" in style:
        assert json.loads(path.read_bytes())["nodes"][1] == other


def test_a_bmc_that_an_anchor_shares_is_left_whole(tmp_path):
    text = RACK.replace("    bmc:\n", "    bmc:\n      <<: *numbers\n").replace(
        "nodes:", "defaults: {x: &numbers {serial: S1}}\nnodes:"
    )
    text += f"  - {{name: n2, nics: [{{name: a, mac: {MACS[9]}}}], bmc: {{<<: *numbers, "
    text += "protocol: ipmi, address: 192.0.2.2, username: a, password: {env: P}}}\n"
    (path := tmp_path / "rack.yaml").write_text(text)
    with pytest.raises(InputError, match="an anchor shares a value"):
        inventory.write_macs(path, "n1", {"a": MACS[2]}, board=Board("S1", None, "S2", None))
    assert path.read_text() == text
