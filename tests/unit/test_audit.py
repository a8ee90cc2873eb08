"""`mac-update audit` on a pretend cloud, with pretend BMCs and guests."""

import dataclasses
import functools
import json
import shlex
import threading
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import manual

from hil.audit import fleet, hardware, server
from hil.audit.repairs import Invocation
from hil.audit.row import Kind, State
from hil.errors import BmcUnavailable, CloudError, CloudUnavailable, ShellUnavailable
from hil.guest import GuestError, Interface, Pin
from hil.model import BmcIdentity, CommandResult, Mac
from hil.snapshot import HOST, PAIRS, IronicNode, IronicPort, PortGroup
from hil.swap.rig import Drivers, Rig
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cli import audit
from mac_update_tempest.cli.main import main
from mac_update_tempest.cloud import OpenStack

A, B, C = (Mac(f"3c:ec:ef:10:00:0{number}") for number in (1, 2, 3))
NEW_A, NEW_B = Mac("b8:ce:f6:20:30:41"), Mac("b8:ce:f6:20:30:42")
GONE, ONBOARD = Mac("a0:36:9f:77:88:99"), Mac("0c:c4:7a:55:66:77")
ADDRESS, VIP = "192.0.2.10", "192.0.2.99"
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOfzVSqMO9Ion8S8oI5WA+rR+3GxtwUId4gTF+gOTvDm"


def port(port_id, mac, *pairs, subports=()):
    return {
        "id": port_id,
        "network_id": "net",
        "mac_address": mac,
        "fixed_ips": [{"ip_address": ADDRESS}],
        PAIRS: [{"ip_address": VIP, "mac_address": one} for one in pairs],
        HOST: "host",
        "binding:vif_type": "other",
        "trunk_details": {
            "sub_ports": [{"port_id": one["id"], "mac_address": A} for one in subports]
        },
    }


def cards(*macs):
    """A guest's interfaces. The first has the port's address."""
    return [
        Interface(f"eth{number}", mac, () if number else (ADDRESS,), up=True)
        for number, mac in enumerate(macs)
    ]


def answer(value):
    if isinstance(value, Exception):
        raise value
    return value


class Site:
    """One healthy server with two cards, until a test changes it. It has no way to write."""

    def __init__(self):
        self.nodes = [IronicNode("uuid-1", "active", name="n1")]
        self.nics = [("uuid-1", IronicPort("a", A, vif="vif")), ("uuid-1", IronicPort("b", B))]
        self.groups, self.ports = [], [port("vif", A, A)]
        self.bmc, self.guest, self.pins, self.answers_from = [A, B], cards(A, B), {}, None
        self.serial, self.requests = "S1", 0
        self.entry = {
            "name": "n1",
            "nics": [{"name": "data", "mac": str(A)}, {"name": "storage", "mac": str(B)}],
            "bmc": {
                "protocol": "redfish",
                "address": "bmc.example",
                "username": "admin",
                "password": {"env": "BMC_PASSWORD"},
                "serial": "S1",
            },
            "ssh": {"username": "root", "host_key": HOST_KEY},
        }

    def bond(self, mac):
        self.nics = [(n, dataclasses.replace(nic, vif=None, group="bond")) for n, nic in self.nics]
        self.groups = [("uuid-1", PortGroup("bond", mac, "vif"))]

    def edit_node(self, **fields):
        self.nodes[0] = dataclasses.replace(self.nodes[0], **fields)

    def rights(self):
        return None

    def list_nodes(self):
        return answer(self.nodes)

    def list_ironic_ports(self):
        return self.nics

    def list_port_groups(self):
        return self.groups

    def list_ports(self, key, values):
        self.requests += 1
        return [one for one in answer(self.ports) if one[key] in values]

    def drivers(self):
        def peer(argv, *_):
            said = f"lladdr {self.answers_from}"
            return CommandResult(int(not self.answers_from), said, "")

        bmc = SimpleNamespace(
            identity=lambda: BmcIdentity(serial=self.serial),
            host_macs=lambda: answer(self.bmc),
            close=lambda: None,
        )
        tools = SimpleNamespace(
            interfaces=lambda shell: answer(self.guest),
            find_pins=lambda shell, mac, new: answer(self.pins.get(mac, [])),
        )
        shell = SimpleNamespace(run=peer, close=lambda: None)
        return Drivers(bmc=lambda access: bmc, shell=lambda access: shell, tools=tools)


@pytest.fixture
def site(monkeypatch, tmp_path, capfd):
    site = Site()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(clouds_yaml, "connect", lambda *names: site)
    monkeypatch.setattr(audit, "Rig", functools.partial(Rig, using=site.drivers()))

    def run(*words):
        (tmp_path / "rack.yaml").write_text(yaml.safe_dump({"version": 1, "nodes": [site.entry]}))
        return main(["audit", *words]), "".join(capfd.readouterr())

    def look(*words):
        status, out = run(*words, "--json")
        [row] = json.loads(out)["nodes"]
        (page := tmp_path / "page.md").write_text("\n\n".join(f"`{one}`" for one in row["repairs"]))
        assert not manual.problems(page)
        kinds = [(one["topic"], one["kind"]) for one in row["findings"]]
        return SimpleNamespace(status=status, kinds=kinds, **row)

    site.run, site.look = run, look
    return site


class TestTheCloudAlone:
    def test_what_was_not_asked_is_not_shown_as_agreeing(self, site):
        row = site.look()
        assert (row.status, row.verdict, row.findings, row.repairs) == (0, "ok", [], [])
        ok = [topic for topic, state in row.states.items() if state == "ok"]
        assert ok == ["ironic", "neutron", "pairs"]
        assert row.macs == {"ironic": [A, B], "neutron": [A]}

    def test_a_node_without_a_vif_has_nothing_to_compare(self, site):
        site.nics = site.nics[1:]
        row = site.look()
        assert (row.status, row.verdict, site.requests) == (0, "unchecked", 0)

    def test_a_second_card_of_a_node_in_maintenance_is_compared(self, site):
        site.edit_node(maintenance=True)
        site.nics[1] = ("uuid-1", IronicPort("b", B, vif="second"))
        site.ports.append(port("second", GONE))
        row = site.look("n1", "--os-cloud", "my cloud")
        [found] = row.findings
        assert (row.status, found["port"], found["mac"], found["right_mac"]) == (
            (1, "second", GONE, B)
        )
        assert row.repairs == [
            f"mac-update adopt --from-ironic n1 --mac {B}={B} --take-maintenance "
            "--os-cloud 'my cloud'"
        ]

    def test_a_port_that_ironic_has_unbound_for_a_rescue_is_not_judged(self, site):
        site.edit_node(provision_state="rescue")
        site.ports = [port("vif", "fa:16:3e:00:00:01", A) | {"binding:vif_type": "unbound"}]
        row = site.look()
        assert (row.status, row.kinds, row.repairs) == (3, [("neutron", "unseen")], [])

    def test_a_server_whose_card_was_taken_out_does_not_pass(self, site):
        site.nics[1] = ("uuid-1", IronicPort("b", B.placeholder))
        row = site.look()
        assert (row.status, row.kinds) == (1, [("ironic", "card-out")])

    def test_a_vif_that_was_deleted_is_to_be_detached(self, site):
        site.ports = []
        row = site.look()
        assert (row.status, row.repairs) == (1, ["openstack baremetal node vif detach uuid-1 vif"])

    def test_a_node_that_a_run_has_is_left_to_that_run(self, site):
        site.edit_node(mark={"run": "r1"})
        site.ports = [port("vif", GONE)]
        row = site.look()
        assert (row.status, row.run, row.repairs) == (1, "r1", ["mac-update resume r1"])

    def test_a_stale_port_group_takes_its_pairs_and_subports_along(self, site):
        site.bond(GONE)
        subport = port("sub", GONE) | {"binding:vif_type": "unbound"}
        site.ports = [port("vif", GONE, GONE, subports=[subport]), subport]
        row = site.look()
        assert (row.status, row.kinds) == (1, [("ironic", "port-group")])
        pair = f"--allowed-address ip-address={VIP},mac-address="
        assert [command.split(" && ") for command in row.repairs] == [
            [
                "openstack port unset vif --host",
                f"openstack baremetal port group set bond --address {A}",
                f"openstack port set vif {pair}{A}",
                f"openstack port unset vif {pair}{GONE}",
                "openstack port set vif --host host",
            ],
            [f"openstack port set sub --mac-address {A}"],
        ]

    @pytest.mark.parametrize(
        ("group", "vif", "status"),
        [(B, B, 0), (B, A, 1), (None, "fa:16:3e:00:00:01", 0), (None, B, 0), (None, GONE, 1)],
    )
    def test_a_bonds_vif_is_compared_with_its_group(self, site, group, vif, status):
        site.bond(group)
        site.ports = [port("vif", vif)]
        assert site.look().status == status

    @pytest.mark.parametrize(
        ("mac", "pair", "kinds"),
        [
            (A, A, []),
            ("fa:16:3e:00:00:01", "fa:16:3e:00:00:01", []),
            (GONE, GONE, [("neutron", "subport")]),
            (A, GONE, [("pairs", "pair")]),
        ],
    )
    def test_a_subport_may_have_a_mac_of_its_own(self, site, mac, pair, kinds):
        subport = port("sub", mac, pair)
        site.ports = [port("vif", A, subports=[subport]), subport]
        assert site.look().kinds == kinds

    @pytest.mark.parametrize(
        ("mac", "held", "state"),
        [
            (GONE, False, "differs"),
            ("fa:16:3e:00:00:01", False, "differs"),
            ("fa:16:3e:00:00:01", True, "ok"),
            (B, False, "ok"),
            ("00:00:5e:00:01:33", False, "ok"),
            ("03:bf:c0:00:02:63", False, "ok"),
            (GONE, True, "unchecked"),
            ("02:42:ac:11:00:02", False, "unchecked"),
            ("00:50:56:00:00:01", False, "unchecked"),
        ],
    )
    def test_a_pair_on_a_deliberate_mac_is_no_fault(self, site, mac, held, state):
        site.ports = [port("vif", A, mac), port("other", mac if held else C)]
        row = site.look()
        stale = state == "differs"
        assert (row.states["pairs"], row.status, len(row.repairs)) == (state, stale, stale)

    def test_a_neutron_that_is_down_leaves_its_columns_unseen(self, site):
        site.ports = CloudUnavailable("Neutron did not answer")
        row = site.look()
        assert (row.status, row.kinds) == (3, [("neutron", "unseen"), ("pairs", "unseen")])
        assert "ok" not in row.states.values()

    @pytest.mark.parametrize("nodes", [[], CloudUnavailable("Ironic did not answer")])
    def test_an_ironic_that_shows_nothing_is_incomplete(self, site, nodes):
        site.nodes = nodes
        status, said = site.run()
        assert (status, said.startswith("mac-update: Ironic")) == (3, True)

    @pytest.mark.parametrize("words", [["n2"], ["gone.yaml"], ["rack.yaml", "n2"], [""]])
    def test_an_unknown_name_is_bad_input(self, site, words):
        status, said = site.run(*words)
        assert (status, words[-1] in said) == (2, True)

    def test_the_table_has_a_row_for_each_server_and_no_escape(self, site):
        site.nodes.append(IronicNode("uuid-2", "enroll", name="n2\x1b[2J"))
        site.ports = [port("vif", A, GONE)]
        status, said = site.run()
        assert [line.split() for line in said.splitlines()[:3]] == [
            ["NODE", "IRONIC", "NEUTRON", "PAIRS", "STATE"],
            ["n1", "ok", "ok", "DIFFERS", "active"],
            ["n2\\x1b[2J", "-", "-", "-", "enroll"],
        ]
        assert "Servers: 2 (1 disagree, 1 with nothing to compare)" in said
        assert (status, "MAC that has gone: 1" in said) == (1, True)


class TestWithAnInventory:
    def test_a_healthy_server_agrees_without_an_opt_in(self, site):
        site.bmc, site.guest = [A, B, ONBOARD], cards(A, B, ONBOARD)
        row = site.look("rack.yaml")
        assert (row.status, set(row.states.values())) == (0, {"ok"})

    @pytest.mark.parametrize(
        ("opted_in", "target"),
        [
            (True, f"rack.yaml n1 --mac data={NEW_A} storage={NEW_B}"),
            (False, f"--from-ironic n1 --mac {A}={NEW_A} {B}={NEW_B}"),
        ],
    )
    @pytest.mark.parametrize("witness", ["bmc", "guest"])
    def test_either_witness_finds_a_changed_card(self, site, witness, opted_in, target):
        site.entry["allow_swap"] = opted_in
        site.bmc = [NEW_A, NEW_B] if witness == "bmc" else []
        site.guest = cards(NEW_A, NEW_B) if witness == "guest" else ShellUnavailable("no route")
        row = site.look("rack.yaml")
        assert (row.status, row.states[witness], row.states["ironic"]) == (1, "differs", "differs")
        assert row.repairs == [f"mac-update adopt {target}"]

    @pytest.mark.parametrize(
        ("listed", "target"),
        [
            (NEW_A, f"rack.yaml n1 --mac data={NEW_A}"),
            (GONE, f"--from-ironic n1 --mac {A}={NEW_A}"),
        ],
    )
    def test_the_adoption_works_whatever_mac_the_inventory_has(self, site, listed, target):
        site.entry["allow_swap"], site.entry["nics"][0]["mac"] = True, str(listed)
        site.bmc, site.guest = [NEW_A, B], cards(NEW_A, B)
        assert site.look("rack.yaml").repairs == [f"mac-update adopt {target}"]

    def test_no_mac_is_guessed_among_several(self, site):
        site.bmc, site.guest = [NEW_A, B, ONBOARD], ShellUnavailable("no route")
        assert site.look("rack.yaml").repairs == [
            f"mac-update adopt --from-ironic n1 --mac {A}=NEW_MAC"
        ]

    def test_a_healthy_guest_is_believed_over_a_bmc_with_an_old_list(self, site):
        site.bmc = [GONE, B]
        row = site.look("rack.yaml")
        assert (row.status, row.kinds, row.repairs) == (0, [("bmc", "unlisted")], [])

    def test_a_witness_overrules_ironic_where_neutron_is_ahead(self, site):
        site.bmc, site.guest = [NEW_A, B], cards(NEW_A, B)
        site.ports = [port("vif", NEW_A, A)]
        pairs, adoption = site.look("rack.yaml").repairs
        assert pairs.endswith(f"mac-address={A}")
        assert adoption.endswith(f"--mac {A}={NEW_A}")

    @pytest.mark.parametrize(
        ("guest", "answers_from", "status"),
        [(cards(A, B), None, 0), (None, A, 3), (None, "behind a router", 3)],
    )
    def test_a_bmc_that_leaves_a_card_out_brings_no_adoption(
        self, site, guest, answers_from, status
    ):
        site.bmc, site.answers_from = [ONBOARD, B], answers_from
        site.guest = guest or ShellUnavailable("no route")
        row = site.look("rack.yaml")
        assert (row.status, row.repairs, row.states["bmc"] == "ok") == (status, [], False)

    @pytest.mark.parametrize("what", ["bmc", "guest", "pins"])
    def test_what_does_not_answer_is_unseen(self, site, what):
        silence = {
            "bmc": BmcUnavailable("silent"),
            "guest": ShellUnavailable("silent"),
            "pins": {B: GuestError("could not read")},
        }
        setattr(site, what, silence[what])
        row = site.look("rack.yaml")
        assert (row.status, row.verdict, row.states[what]) == (3, "unseen", "unseen")

    def test_a_server_that_nothing_can_show_is_unseen(self, site):
        site.bmc = []
        del site.entry["ssh"]
        row = site.look("rack.yaml")
        assert (row.status, row.states["ironic"]) == (3, "unseen")

    def test_a_node_that_ironic_lacks_is_unseen(self, site):
        site.entry["ironic_node"] = "other"
        row = site.look("rack.yaml")
        assert (row.status, row.uuid, row.kinds) == (3, None, [("ironic", "unseen")])

    @pytest.mark.parametrize("what", ["bmc", "guest"])
    def test_another_machines_macs_are_never_to_be_adopted(self, site, what):
        if what == "bmc":
            site.serial, site.bmc = "S2", [NEW_A, NEW_B]
        else:
            del site.entry["ssh"]["host_key"]
            site.guest = cards(NEW_A, NEW_B)
        row = site.look("rack.yaml")
        assert (row.status, row.kinds[0], row.repairs) == (1, (what, "other-machine"), [])

    def test_an_inventory_that_is_out_of_date_is_not_adopted(self, site):
        site.entry["nics"][0]["mac"] = str(GONE)
        row = site.look("rack.yaml")
        [found] = row.findings
        assert (row.status, found["kind"], found["right_mac"]) == (1, "inventory", A)
        assert row.repairs == []

    def test_macs_on_each_others_ports_are_found(self, site):
        site.guest = cards(B, A)
        assert site.look("rack.yaml").kinds == [("guest", "address")]

    @pytest.mark.parametrize("mac", [B, ONBOARD])
    def test_a_pin_of_any_card_is_shown_and_is_no_disagreement(self, site, mac):
        site.guest = cards(A, B, ONBOARD)
        site.pins = {mac: [Pin("/etc/netplan/a.yaml", 3, "netplan")], A: [Pin("/x", 1, "", False)]}
        row = site.look("rack.yaml")
        assert (row.status, row.states["pins"]) == (0, "pinned")
        assert [one["mac"] for one in row.findings] == [mac]
        assert row.repairs == ["mac-update unpin rack.yaml n1"]

    @pytest.mark.parametrize(("sender", "state"), [(A, "differs"), ("02:42:ac:11:00:02", "ok")])
    def test_the_guest_settles_a_pair_on_a_made_up_mac(self, site, sender, state):
        site.ports = [port("vif", A, "02:42:ac:11:00:02")]
        site.guest.append(Interface("vip", Mac(sender), (VIP,), up=True, software=True))
        assert site.look("rack.yaml").states["pairs"] == state


def test_silent_servers_hold_up_no_other(monkeypatch):
    monkeypatch.setattr(hardware, "_PATIENCE", 0.01)
    woken = threading.Event()
    silent = [functools.partial(woken.wait, 60)] * 20
    results = hardware.side_by_side([*silent, lambda: "answered"])
    assert next(results) == "answered"
    woken.set()
    assert list(results) == [True] * 20


MACS = st.sampled_from([A, B, GONE, ONBOARD, "fa:16:3e:00:00:01", "00:00:5e:00:01:33"])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(group=MACS | st.none(), vif=MACS, sub=MACS, pairs=st.lists(MACS, unique=True))
def test_the_commands_leave_nothing_wrong_and_no_address_is_lost(group, vif, sub, pairs):
    site = Site()
    site.bond(group and Mac(group))
    subport = port("sub", sub, *pairs)
    site.ports = [port("vif", vif, *pairs, subports=[subport]), subport | {"network_id": "vlan"}]
    ports = {one["id"]: one for one in site.ports}

    def look():
        [one] = enrolled = fleet.read_ironic(site)
        fleet.read_neutron(site, enrolled)
        return server.judge(one, None, hardware.Hardware(), Invocation())

    for command in (part for line in look().repairs for part in line.split(" && ")):
        match shlex.split(command)[1:]:
            case ["baremetal", "port", "group", "set", "bond", "--address", mac]:
                site.bond(Mac(mac))
                ports["vif"]["mac_address"] = mac
            case ["port", "set", port_id, "--mac-address", mac]:
                ports[port_id]["mac_address"] = mac
            case ["port", verb, port_id, "--allowed-address", *words]:
                for word in words[::2]:
                    pair = {"ip_address": VIP, "mac_address": word.rpartition("=")[2]}
                    assert (pair in ports[port_id][PAIRS]) == (verb == "unset")
                    getattr(ports[port_id][PAIRS], "append" if verb == "set" else "remove")(pair)
            case words:
                assert "--host" in words
    assert look().verdict is State.OK
    assert all(bool(one[PAIRS]) == bool(pairs) for one in site.ports)


def test_the_manual_has_every_key_and_kind(site):
    site.ports = [port("vif", GONE)]
    found = json.loads(site.run("--json")[1])
    [row] = found["nodes"]
    keys = [*found, *found["total"], *row, *row["states"], *row["findings"][0]]
    page = (manual.ROOT / "docs/audit.md").read_text()
    assert [key for key in (*keys, *(kind.label for kind in Kind)) if f"`{key}`" not in page] == []


class TestNeutronsLists:
    def cloud(self, list_ports):
        return OpenStack(mock.Mock(), mock.Mock(list_ports=list_ports))

    def test_ports_are_asked_for_in_batches_and_across_pages(self):
        def two_pages(id, marker=None):
            assert len(id) <= 150
            ports = [port(one, A) for one in (id[id.index(marker) + 1 :] if marker else id[:5])]
            return {"ports": ports, "ports_links": [{"rel": "previous" if marker else "next"}]}

        ids = list(map(str, range(400)))
        assert [one["id"] for one in self.cloud(two_pages).list_ports("id", ids)] == ids

    @pytest.mark.parametrize("visible", [[], [{"id": "a tenant's own"}]])
    def test_a_port_that_may_be_hidden_is_not_taken_to_be_gone(self, visible):
        cloud = self.cloud(lambda id=None, limit=None: {"ports": [] if id else visible})
        with pytest.raises(CloudError, match="administrator"):
            cloud.list_ports("id", ["vif"])
