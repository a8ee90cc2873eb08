import copy
import dataclasses
import json
from pathlib import Path

import pytest
import yaml

from hil import inventory, model
from hil.errors import InputError
from hil.inventory.reader import schema
from hil.secret import Secret
from mac_update_tempest.cli.main import main

SAMPLE = Path(__file__).parents[3] / "etc/inventory.yaml.sample"


def node(number):
    return {
        "name": f"n{number}",
        "bmc": {
            "protocol": "ipmi",
            "address": f"192.0.2.{number}",
            "username": "admin",
            "password": {"file": "bmc.pass"},
        },
        "nics": [{"name": "nic0", "mac": f"02:00:5e:10:00:0{number}"}],
    }


def write(tmp_path, *changes, **top):
    """Two nodes, each changed by a mapping of dotted keys to values."""
    nodes = [node(1), node(2)]
    for target, change in zip(nodes, changes, strict=False):
        for dotted, value in change.items():
            *parents, last = (int(key) if key.isdigit() else key for key in dotted.split("."))
            place = target
            for key in parents:
                place = place[key]
            place[last] = copy.deepcopy(value)
    path = tmp_path / "rack.yaml"
    path.write_text(yaml.safe_dump({"version": 1, "nodes": nodes, **top}, sort_keys=False))
    return path


def test_the_sample_loads_and_opts_nothing_in():
    first, second = inventory.load(SAMPLE).nodes
    assert not first.allow_swap and not second.allow_swap
    assert (first.unit, first.bmc.password) == ("12", Secret(env="BMC_PASSWORD"))
    assert first.wire.python == ("sudo", "python3")
    assert first.ssh.key_file == Path.home() / ".ssh/id_ecdsa"
    assert second.bmc.ca_file == SAMPLE.parent / "bmc-ca.pem"
    assert second.bmc.password == Secret(command=("pass", "show", "lab/r1-u14"))


@pytest.mark.parametrize(
    ("part", "kind"),
    [
        ("node", model.Node),
        ("nic", model.Nic),
        ("bmc", model.BmcAccess),
        ("ssh", model.SshAccess),
        ("wire", model.WireAccess),
        ("swapper", model.SwapperChoice),
        ("secret", Secret),
    ],
)
def test_the_schema_has_the_models_fields(part, kind):
    fields = {field.name for field in dataclasses.fields(kind)}
    assert set(schema()["$defs"][part]["properties"]) == fields


@pytest.mark.parametrize(
    "spelling", ["52:54:00:12:30:45", "525400123045", "52-54-00-12-30-45", "5254.0012.3045"]
)
def test_field_case_13_an_unquoted_all_digit_mac(tmp_path, spelling):
    path = tmp_path / "rack.yaml"
    path.write_text(f"version: 1\nnodes: [{{name: 7, nics: [{{name: 0, mac: {spelling}}}]}}]")
    [loaded] = inventory.load(path).nodes
    assert (loaded.name, loaded.nics[0].mac) == ("7", "52:54:00:12:30:45")


REDFISH = {"bmc.protocol": "redfish"}
UUID = "4c4c4544-0042-4d10-8051-b4c04f4e3032"


@pytest.mark.parametrize(
    ("first", "second", "what"),
    [
        ({}, {"name": "N1"}, "name"),
        ({}, {"ironic_node": "n1"}, "Ironic node"),
        ({}, {"nics.0.mac": "0200.5E10.0001"}, "MAC"),
        ({}, {"nics.0.spare_mac": "02:00:5e:10:00:01"}, "MAC"),
        ({}, {"nics.0.spare_mac": "02:00:5e:10:00:02"}, "MAC"),
        ({}, {"bmc.address": "192.0.2.1", "bmc.port": 623}, "BMC"),
        ({"bmc.address": "2001:db8::1"}, {"bmc.address": "2001:DB8:0::1"}, "BMC"),
        (REDFISH, REDFISH | {"bmc.address": "https://192.0.2.1:443/"}, "BMC"),
        (REDFISH, {"bmc.address": "192.0.2.1"}, "BMC"),
        (REDFISH, REDFISH | {"bmc.address": "192.0.2.1", "bmc.system": "/Systems/1"}, "BMC"),
        ({"bmc.uuid": UUID}, {"bmc.uuid": UUID.upper()}, "BMC UUID"),
    ],
)
def test_two_entries_for_one_machine_are_refused(tmp_path, first, second, what):
    with pytest.raises(InputError, match=rf"rack.yaml:\d+: nodes\[1\].*the same {what}.* line \d"):
        inventory.load(write(tmp_path, first, second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"bmc.address": "192.0.2.1", "bmc.port": 6231}),
        (
            REDFISH | {"bmc.system": "/redfish/v1/Systems/1"},
            REDFISH | {"bmc.address": "192.0.2.1", "bmc.system": "/redfish/v1/Systems/2"},
        ),
    ],
)
def test_one_bmc_address_may_serve_several_machines(tmp_path, first, second):
    assert len(inventory.load(write(tmp_path, first, second)).nodes) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nics.0.mac": "01:00:5e:00:00:01"}, "multicast"),
        ({"nics.0.mac": 41135085045}, "saved as a number"),
        ({"nics.0.mac": "hunter2"}, "not a MAC"),
        ({"allow_swap": "maybe"}, "true or false"),
        ({"bmc.password": "hunter2"}, "where the secret is"),
        ({"bmc.password": {"env": "A", "file": "b"}}, "where the secret is"),
        ({"bmc.address": "192.0.2.010"}, "no leading zeros"),
        ({"bmc.address": "192.0.2"}, "host name or an IP address"),
        (REDFISH | {"bmc.address": "https://root:hunter2@192.0.2.1"}, "holds a login"),
        (REDFISH | {"bmc.address": "https://192.0.2.1:8000", "bmc.port": 443}, "another port"),
        ({"bmc.system": "/Systems/1"}, "only to redfish"),
        ({"bmc.uuid": "hunter2"}, "not a UUID"),
        ({"bmc.shares_nic": "nic1"}, "one of this node's NICs"),
        ({"ssh": {"username": "a", "jump": {"username": "b", "address": "c"}}}, "host_key is miss"),
        ({"swapper": {"driver": "x", "options": {"password": "hunter2"}}}, "where the secret is"),
    ],
)
def test_a_wrong_value_is_refused_and_not_quoted(tmp_path, change, message):
    with pytest.raises(InputError, match=rf"rack.yaml:\d+: nodes\[0\].*{message}") as refusal:
        inventory.load(write(tmp_path, change))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"version": 3}, "only versions 1 and 2"),
        ({"lock_url": "redis://:hunter2@192.0.2.9"}, "holds a password"),
        ({"nodes": []}, "at least 1"),
    ],
)
def test_the_top_level_is_checked(tmp_path, top, message):
    with pytest.raises(InputError, match=message):
        inventory.load(write(tmp_path, **top))


def test_check_says_what_a_node_lacks_and_runs_no_secret_command(tmp_path, capsys):
    command = {"bmc.password": {"command": ["touch", str(tmp_path / "ran")]}}
    path = write(tmp_path, {"allow_swap": True, "bmc.serial": "7"}, command)
    assert main(["inventory", "check", str(path)]) == 0
    printed = capsys.readouterr().out
    assert f"opted in, but lacks ssh, file {tmp_path}/bmc.pass" in printed
    assert "2 node(s), 1 opted in" in printed

    assert main(["inventory", "check", "--json", str(path)]) == 0
    assert "bmc.uuid or bmc.serial" in json.loads(capsys.readouterr().out)["nodes"][1]["lacks"]
    assert not (tmp_path / "ran").exists()
