"""What the backend tests read and work out: the hosts file, flows, notifications and timings."""

import json
import random
import sys
from importlib import resources

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.errors import InputError, ShellError
from mac_update_tempest.tests.scenario.backend import flows, hosts, ratio
from mac_update_tempest.tests.scenario.backend.test_notifications import parse

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

MAC = "02:00:5e:10:00:02"


def hosts_file(tmp_path, entries, version=1):
    path = tmp_path / "hosts.yaml"
    path.write_text(f"\ufeffversion: {version}\r\nhosts: {entries}\r\n", encoding="utf-8")
    return path


def test_a_hosts_commands_run_behind_its_prefix(tmp_path):
    (host,) = hosts.load(hosts_file(tmp_path, "[{name: one, prefix: [env, PLACE=a b]}]"))

    assert host.run("printenv", "PLACE") == "a b\n"
    with pytest.raises(ShellError, match="status 1 on one: no luck"):
        host.run(sys.executable, "-c", "exit('no luck')")


def test_the_sample_loads():
    sample = resources.files("mac_update_tempest.etc") / "hosts.yaml.sample"
    assert [host.name for host in hosts.load(str(sample))] == ["controller", "compute-1"]


def test_a_hosts_key_file_is_found_beside_the_hosts_file(tmp_path):
    ssh = "{address: 192.0.2.7, username: stack, key_file: id, host_key: ssh-ed25519 AAAAC3Nz}"
    (host,) = hosts.load(hosts_file(tmp_path, f"[{{name: one, ssh: {ssh}}}]"))

    assert (host.ssh.address, host.ssh.key_file) == ("192.0.2.7", tmp_path / "id")


@pytest.mark.parametrize(
    ("entries", "version", "said"),
    [
        ("[{name: one}]", 2, "version"),
        ("[]", 1, "hosts"),
        ("[{name: one}, {name: one}]", 1, "another host has this name"),
        ("[{name: one, dhcp_directory: /x}]", 1, "dhcp_dir"),
        ("[{name: one, prefix: sudo -n}]", 1, "prefix"),
        ("[{name: one, provider_bridge: br-ex}]", 1, "physical_network"),
        ("[{name: one, ssh: {address: 192.0.2.7, username: a, key_file: id}}]", 1, "host_key"),
    ],
)
def test_a_wrong_hosts_file_is_refused_with_the_cause(tmp_path, entries, version, said):
    with pytest.raises(InputError, match=said):
        hosts.load(hosts_file(tmp_path, entries, version))


def test_flows_are_found_by_either_spelling_but_learnt_ones_are_not():
    dump = f"""
 cookie=0x1, priority=9,in_port=3,dl_src={MAC} actions=resubmit(,60)
 cookie=0x1, table=20, hard_timeout=300, priority=1,dl_dst={MAC} actions=output:2
 cookie=0x1, table=21, priority=1,arp actions=load:0x2005e100002->NXM_NX_ARP_SHA[],IN_PORT
 cookie=0x2005e1000021, table=22, priority=1 actions=learn(table=20,priority=1)
 cookie=0x1, table=71, priority=65,dl_src={MAC} actions=ct(table=72,zone=NXM_NX_REG6[0..15])
"""
    assert flows.tables_naming(dump, MAC) == [0, 21, 71]
    assert flows.tables_naming(dump, "02:00:5e:10:00:01") == []


@quick
@given(st.text(), st.text(st.characters(exclude_characters="{")))
def test_a_notification_is_found_among_any_other_lines(noise, prefix):
    message = {"event_type": "port.update.end", "payload": {"name": noise}, "timestamp": "1"}
    log = f'{noise}\n{{"other": 1}}\n{prefix}{json.dumps(message)}\x1b[00m\n{{"cut'

    assert parse(log) == [message]


def timings(true_ratio, rounds, seed):
    """On a machine whose speed swings threefold, and that now and then stalls a request."""
    noise = random.Random(seed)

    def one(cost):
        return cost * noise.lognormvariate(0, 0.25) + (noise.random() < 0.1) * 5

    loads = (noise.uniform(0.1, 0.3) for _ in range(rounds))
    return [(one(load * true_ratio), one(load)) for load in loads]


def test_noise_never_makes_an_equal_cost_look_gross():
    assert max(ratio.compare(timings(1, 15, seed)).bounds[0] for seed in range(500)) < 2


def test_a_gross_cost_is_nearly_always_clear():
    assert sum(ratio.compare(timings(5, 15, seed)).bounds[0] > 2 for seed in range(500)) > 400


def test_the_bounds_are_those_of_the_sign_test():
    found = ratio.compare([(value, 1) for value in range(1, 16)])
    assert found == ratio.Ratio(median=8, quartiles=(4.5, 11.5), bounds=(3, 13), pairs=15)
    assert ratio.compare([(value, 1) for value in range(1, 9)]).bounds == (1, 8)
