import fcntl
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hil import inventory
from hil.errors import InputError
from hil.model import Mac
from hil.userfile import rewrite

OLD, SPARE, OTHER, NEW = (Mac(f"02:00:5e:10:00:0{digit}") for digit in "abcd")
RACK = f"""\
# Halle 2, Köln. The card was {OLD} when it came.
version: 1
nodes:
  - name: n1
    nics:
      - name: data
        mac: "{OLD}"   # on the label
        spare_mac: {SPARE}

        slot: PCIe 2
    swapper: {{driver: technician}}
  - {{name: n2, rack: Köln, nics: [{{name: data, mac: {OTHER}}}]}}
"""
FITTED = RACK.replace(f'"{OLD}"', f'"{SPARE}"').replace(f"        spare_mac: {SPARE}\n", "")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "rack.yaml").write_text(RACK, encoding="utf-8")
    return tmp_path / "rack.yaml"


def rewritten(path, text, **macs):
    path.write_text(text, encoding="utf-8")
    inventory.check_writable(path, {"n1": list(macs)})
    assert path.read_text(encoding="utf-8") == text
    inventory.write_macs(path, "n1", macs)
    assert list(path.parent.iterdir()) == [path]
    return path.read_text(encoding="utf-8")


def one_node(nics, rest=""):
    return f"version: 1\nnodes:\n- name: n1\n  nics:\n{nics}\n{rest}"


@pytest.mark.parametrize(
    "save",
    [
        *(lambda t, e=e: t.encode(e) for e in ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32")),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode() + b"\x1a",
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n  ", "\n\t").encode(),
        lambda text: text.replace("\n    ", "\n\xa0\xa0\xa0\xa0").encode(),
        lambda text: f"```yaml\n{text}```".encode(),
    ],
)
def test_only_the_mac_and_its_spare_change_however_the_file_was_saved(path, save):
    path.write_bytes(save(RACK))
    inventory.write_macs(path, "n1", {"data": SPARE})
    inventory.write_macs(path, "n2", {"data": NEW})
    assert path.read_bytes() == save(FITTED.replace(OTHER, NEW))


def test_a_spare_that_was_not_fitted_stays_and_writing_again_changes_nothing(path):
    assert rewritten(path, RACK, data=NEW) == RACK.replace(f'"{OLD}"', f'"{NEW}"')
    before = path.stat()
    inventory.write_macs(path, "n1", {"data": NEW})
    assert os.path.samestat(before, path.stat())


def test_where_software_swaps_the_old_mac_becomes_the_spare(path):
    text = RACK.replace("technician", "redfish")
    exchanged = text.replace(SPARE, OLD).replace(f'"{OLD}"', f'"{SPARE}"')
    assert rewritten(path, text, data=SPARE) == exchanged
    assert rewritten(path, exchanged, data=OLD) == text


def test_another_nodes_spare_is_no_longer_one_once_it_is_fitted(path):
    inventory.write_macs(path, "n2", {"data": SPARE})
    assert [node.nics[0].spare_mac for node in inventory.load(path).nodes] == [None, None]


def test_a_standby_nic_brings_its_switch_port(path):
    nic = "  - {name: a, mac: %s, spare_mac: %s, link: {port_id: %s}}"
    swapper = f"  swapper: {{driver: standby, options: {{links: {{{SPARE}: {{port_id: Et2}}}}}}}}"
    after = rewritten(path, one_node(nic % (OLD, SPARE, "Et1"), swapper), a=SPARE)
    assert after == one_node(nic % (SPARE, OLD, "Et2"), swapper)


def test_the_nodes_own_second_nic_changes_places_with_the_first(path):
    nics = "  - {name: a, mac: %s, spare_mac: %s, slot: %s}\n  - {name: b, mac: %s, slot: %s}"
    swapper = "  swapper: {driver: command}"
    after = rewritten(path, one_node(nics % (OLD, SPARE, "A", SPARE, "B"), swapper), a=SPARE)
    assert after == one_node(nics % (SPARE, OLD, "B", OLD, "A"), swapper)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{name: a, mac: 02-00-5E-10-00-0A}", "{name: a, mac: 02-00-5E-10-00-0B}"),
        ("{name: a, mac: '0200.5e10.000a'}", "{name: a, mac: '0200.5e10.000b'}"),
        ("{name: a, mac: 525400123045}", '{name: a, mac: "02005e10000b"}'),
        ("{name: a, mac: &m 2:0:5e:10:0:a}", "{name: a, mac: &m SPARE}"),
        ("{name: a, mac: OLD, spare_mac: SPARE}", "{name: a, mac: SPARE}"),
        ("{spare_mac: SPARE, name: a, mac: OLD}", "{name: a, mac: SPARE}"),
        ("spare_mac: SPARE\n    name: a\n    mac: OLD", "\n    name: a\n    mac: SPARE"),
        ("name: a\n    mac:\n      OLD", "name: a\n    mac:\n      SPARE"),
        (
            "name: a\n    mac: OLD # one,\n    spare_mac: SPARE  # shelf 3",
            "name: a\n    mac: SPARE # one,\n    # shelf 3",
        ),
    ],
)
def test_the_authors_layout_and_spelling_stay(path, before, after):
    def text(nic):
        return one_node("  - " + nic.replace("OLD", OLD).replace("SPARE", SPARE))

    assert rewritten(path, text(before), a=SPARE) == text(after)


def test_a_mac_may_stand_under_an_anchor_that_only_its_node_uses(path):
    text = f"defaults: {{card: &card {{mac: {OLD}}}}}\n" + one_node("  - {<<: *card, name: a}")
    assert rewritten(path, text, a=NEW) == text.replace(OLD, NEW)


def test_the_mode_the_owner_and_a_symlink_stay(path):
    link = path.with_name("link.yaml")
    link.symlink_to(path.name)
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    inventory.write_macs(link, "n1", {"data": SPARE})
    after = path.stat()
    assert link.is_symlink() and path.read_text(encoding="utf-8") == FITTED
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100640, before.st_uid, before.st_gid)


def share_the_mac(path):
    text = RACK.replace('mac: "', 'mac: &first "').replace("rack: Köln", "rack: *first")
    path.write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("spoil", "node", "nic", "message"),
    [
        (share_the_mac, "n1", "data", r":5: nodes\[0\].nics: .* an anchor shares a value"),
        (lambda path: path.chmod(0o444), "n1", "data", "it is read-only"),
        (lambda path: os.link(path, path.with_name("twin")), "n1", "data", "another hard link"),
        (lambda path: path.write_text("version: 1"), "n1", "data", "nodes is missing"),
        (lambda path: None, "n3", "data", "has no node n3"),
        (lambda path: None, "n1", "pxe", "n1 has no NIC pxe"),
    ],
)
def test_what_cannot_be_written_is_known_beforehand(path, spoil, node, nic, message):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        inventory.check_writable(path, {node: [nic]})
    with pytest.raises(InputError, match=message):
        inventory.write_macs(path, node, {nic: NEW})
    assert path.read_bytes() == before


def test_the_node_from_which_the_card_came_gets_a_placeholder(path):
    inventory.write_macs(path, "n1", {"data": OTHER})
    assert [node.nics[0].mac for node in inventory.load(path).nodes] == [OTHER, OTHER.placeholder]


def test_nothing_is_written_if_the_result_would_be_invalid(path):
    path.write_text(text := one_node(f"  - {{name: a, mac: {OLD}}}\n  - {{name: b, mac: {OTHER}}}"))
    with pytest.raises(InputError, match=r"would then be invalid: .* the same NIC name"):
        inventory.write_macs(path, "n1", {}, added={"a": NEW})
    assert path.read_text(encoding="utf-8") == text


def test_a_full_disk_leaves_the_file_whole_and_no_draft(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        inventory.write_macs(path, "n1", {"data": NEW})
    assert (path.read_text(encoding="utf-8"), list(path.parent.iterdir())) == (RACK, [path])


def test_a_lock_that_is_never_released_ends_the_wait(path, monkeypatch):
    monkeypatch.setattr(rewrite, "LOCK_TIMEOUT", 0.1)
    with path.open("rb") as holder, pytest.raises(InputError, match="has been locked"):
        fcntl.flock(holder, fcntl.LOCK_EX)
        inventory.write_macs(path, "n1", {"data": NEW})


def test_no_update_is_lost_among_threads_and_processes(path):
    def nodes(prefix):
        return [
            {"name": f"n{n}", "nics": [{"name": "a", "mac": f"{prefix}:00:5e:10:00:{n:02x}"}]}
            for n in range(12)
        ]

    def write(node):
        name, mac = node["name"], node["nics"][0]["mac"]
        if int(name[1:]) % 4:
            return inventory.write_macs(path, name, {"a": Mac(mac)})
        code = "import sys, hil.inventory as i; i.write_macs(*sys.argv[1:3], {'a': sys.argv[3]})"
        return subprocess.run([sys.executable, "-c", code, path, name, mac], check=True)

    path.write_text(json.dumps({"version": 1, "nodes": nodes("02")}))
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(write, nodes("06")))
    assert json.loads(path.read_text())["nodes"] == nodes("06")


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.binary(min_size=5, max_size=5), min_size=4, max_size=4, unique=True),
    st.permutations(["name", "mac", "spare_mac", "slot"]),
    st.sampled_from([None, True, False, "json", "indented json"]),
)
def test_other_readers_see_a_whole_card_changed(tmp_path_factory, tails, order, style):
    macs = [Mac(f"52:{tail.hex(':')}") for tail in tails]
    nics = [
        {"name": f"p{n}", "mac": str(macs[n]), "spare_mac": str(macs[n + 2]), "slot": "é 1"}
        for n in range(2)
    ]
    nodes = [{"name": "n1", "nics": [{key: nic[key] for key in order} for nic in nics]}]
    data = {"version": 1, "nodes": nodes}
    if isinstance(style, str):
        text, load = json.dumps(data, indent=None if style == "json" else 2), json.loads
    else:
        text, load = yaml.dump(data, default_flow_style=style, sort_keys=False), yaml.safe_load
    after = rewritten(tmp_path_factory.mktemp("rack") / "f", text, p0=macs[2], p1=macs[3])
    for nic in nodes[0]["nics"]:
        nic["mac"] = nic.pop("spare_mac")
    assert load(after) == data
