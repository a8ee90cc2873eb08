"""The jobs of docs/repair.md, typed as that page has them, on real Ironic, Neutron and BMCs."""

import json

import pytest
from support.lab import booted
from support.server import Server, read_until, record_of

from hil import inventory
from hil.clock import CLOCK
from hil.lab.rack.keys import LOGIN_KEY
from hil.lab.rack.node import card_with
from hil.model import Mac, Power

pytestmark = pytest.mark.slow

RACKS = {
    "redfish": ["--bmc", "redfish"],
    # A quick power sync, which would start a donor that Ironic does not know to be off.
    "donor": ["--bmc", "redfish", "--set", "ironic:conductor.sync_power_state_interval=2"],
    "two-ports": ["--card-ports", 2],
    "nova": ["--deployer", "nova"],
    "nova-is-not-told": [
        *("--deployer", "nova", "--set", "ironic:nova.send_power_notifications=false"),
        *("--set", "nova-ironic:DEFAULT.sync_power_state_interval=5"),
    ],
}
on_redfish = pytest.mark.parametrize("lab", ["redfish"], indirect=True)
on_two_ports = pytest.mark.parametrize("lab", ["two-ports"], indirect=True)


@pytest.fixture(scope="module")
def lab(request):
    with booted("--servers", "namespace", "--nodes", 2, *RACKS[request.param]) as started:
        yield started


@pytest.fixture
def server(lab, tmp_path):
    return Server(lab, tmp_path)


@pytest.fixture
def login(lab):
    return ["--ssh", "root", "--ssh-key", lab.directory / "rack" / LOGIN_KEY]


@pytest.fixture
def rack(lab, server, tmp_path, monkeypatch):
    """An imported inventory, with the page's two edits."""
    monkeypatch.setenv("BMC_PASSWORD", server.rack.password_file.read_text())
    learning = ["--learn", "all", "--password-env", "BMC_PASSWORD"]
    text = lab.run(
        "mac-update", "inventory", "import", "--from-ironic", *learning, check=True
    ).stdout
    common = (
        f"common: {{ssh: {{username: root, key_file: {lab.directory / 'rack' / LOGIN_KEY}}}}}\n"
    )
    (path := tmp_path / "rack.yaml").write_text(
        text.replace("allow_swap: false", "allow_swap: true") + common
    )
    return path


def send_technician(server, *arguments):
    swap = server.start("swap", *arguments, "--json")
    read_until(swap.stderr, "mac-update confirm")
    return swap


def confirm(server, *arguments):
    done = server.run("confirm", server.name, *arguments)
    assert done.returncode == 0, done.stderr


@on_redfish
def test_a_dead_card_takes_two_commands_and_prints_little(server):
    server.lab.run("python", "-m", "hil.lab.rack", "kill-card", server.name, check=True)
    swap = server.start("swap", "--from-ironic", server.name, "--dead-card")
    printed = read_until(swap.stderr, "mac-update confirm")
    assert server.real_power() == "power off"
    mac = server.fit_and_confirm()
    printed += "".join(reversed(swap.communicate(timeout=300)))
    print(printed)
    assert swap.returncode == 0
    assert len(printed.splitlines()) <= 25
    server.assert_in_service(mac)


@on_redfish
def test_a_working_card_with_a_login_and_a_hook(server, login, tmp_path):
    old, hook = server.mac, f"tee {tmp_path}/told"
    swap = send_technician(
        server, "--from-ironic", server.name, *login, "--pins", "unpin", "--hook", hook
    )
    mac = server.fit_and_confirm()
    record, told = record_of(swap), json.loads((tmp_path / "told").read_text())
    assert record["outage"]
    for facts in (record, told):
        [change] = facts["changes"]
        assert (change["old_mac"], change["fitted_mac"]) == (old, mac)
        assert change["vif"] == server.first["port"]["id"]
        assert change["switch_port"] == server.rack.link(0)
        assert facts["ironic_node"] == server.rack.uuid
    server.assert_in_service(mac)


@on_redfish
def test_a_working_card_without_a_login(server):
    assert "--pins ignore" in server.run("swap", "--from-ironic", server.name).stdout
    swap = send_technician(server, "--from-ironic", server.name, "--pins", "ignore")
    mac = server.fit_and_confirm()
    assert record_of(swap)["changes"][0]["witnesses"] == ["peer"]
    server.assert_in_service(mac)


@on_redfish
def test_audit_and_adopt_find_the_mac_that_nobody_noted(server, rack):
    server.replace_card(mac := Mac.random("52:54:00"))
    audit = server.lab.run("mac-update", "audit", rack)
    assert (audit.returncode, mac in audit.stdout) == (1, True)
    record_of(server.run("adopt", rack, server.name, "--json"))
    server.assert_in_service(mac)
    assert server.lab.run("mac-update", "audit", rack).returncode == 0


@on_two_ports
def test_over_ipmi_the_wire_only_suggests(server):
    card, entry = server.another_card(), server.entry_by_hand()
    arguments = server.arguments(entry)
    server.replace_card(*card)
    before = server.footprint()
    doubt = server.run("adopt", *arguments, server.name)
    assert (doubt.returncode, server.footprint()) == (2, before)
    assert all(mac in doubt.stderr for mac in card), doubt.stderr
    by_name = [f"nic1={card[1]}", f"nic0={card[0]}"]
    record_of(server.run("adopt", *arguments, server.name, "--json", "--mac", *by_name))
    server.assert_in_service(card[0])


@pytest.mark.parametrize("lab", ["redfish", "two-ports"], indirect=True)
def test_a_mainboard(server, rack):
    old_serial = server.rack.serial
    swap = send_technician(server, rack, server.name, "--mainboard", "--dead-card")
    server.rack.fit_board()
    server.rack.fit_card(card := server.another_card())
    # Only Redfish can read the label.
    macs = ["--mac", *card] if server.rack.bmc == "ipmi" else []
    confirm(server, "--serial", server.rack.serial, *macs)
    board, bmc = record_of(swap)["board"], inventory.load(rack).nodes[0].bmc
    assert (board["old_serial"], board["new_serial"]) == (old_serial, server.rack.serial)
    assert (bmc.former_serial, bmc.serial) == (old_serial, server.rack.serial)
    assert bmc.uuid == board["new_uuid"] != board["old_uuid"]
    assert server.run("doctor", rack, server.name).returncode == 0
    server.assert_in_service(card[0])


@pytest.mark.parametrize("lab", ["donor"], indirect=True)
def test_a_card_from_another_server(lab, server, rack, tmp_path):
    donor = Server(lab, tmp_path, "node-1")
    mac, its_next = donor.mac, Mac.random("52:54:00")
    donor.switch_through_ironic(Power.OFF)
    donor.replace_card(its_next, "--leave-off")
    swap = send_technician(server, rack, server.name)
    server.rack.fit_card([mac])
    confirm(server, "--mac", mac)
    way_out = ["adopt", "--from-ironic", donor.name, "--mac", f"{mac}=none"]
    assert " ".join(way_out) in record_of(swap, 1)["error"]
    record_of(server.run(*way_out, "--json"))
    assert (donor.real_power(), donor.node()["maintenance"]) == ("power off", True)
    record_of(server.run("resume", server.name, "--json"))
    server.assert_in_service(mac)
    record_of(server.run("adopt", rack, donor.name, "--take-maintenance", "--json"))
    donor.assert_consistent(its_next)
    with donor.cloud() as cloud:
        cloud.set_maintenance(donor.name, None)


@on_two_ports
def test_a_card_with_a_port_less_and_then_one_more(lab, tmp_path, server, rack):
    """The lab's servers keep their ports, so the second is only unknown to Ironic for a while."""
    server = Server(lab, tmp_path, "node-1")
    first, second = card_with(Mac.random("52:54:00"), 0, 2)

    def ports():
        with server.cloud() as cloud:
            return {port.mac: port for port in cloud.ironic_ports(server.name)}

    def listed():
        return [nic.mac for nic in inventory.load(rack).nodes[1].nics]

    lost = ports()[server.rack.fitted()[1]]
    refused = server.run("adopt", rack, server.name, "--json", "--mac", first, "none")
    assert "carries the VIF" in record_of(refused, 1)["error"]
    with server.cloud() as cloud:
        cloud.detach_vif(server.name, lost.vif)
    swap = send_technician(server, rack, server.name, "--nic", server.mac)
    server.rack.fit_card([first, second])
    confirm(server, "--mac", first, "none")
    record_of(swap)
    assert list(ports()) == listed() == [first]

    swap = send_technician(server, rack, server.name)
    server.rack.fit_card(card := server.another_card())
    confirm(server, "--mac", card[0], f"new={card[1]}")
    assert record_of(swap)["changes"][1]["ironic_port"] == ports()[card[1]].uuid
    assert sorted(ports()) == listed() == card
    server.assert_answers(card[0])


@pytest.mark.parametrize("lab", ["nova", "nova-is-not-told"], indirect=True)
def test_an_instance_that_nova_has_stopped_meanwhile_stays_on_afterwards(server, login):
    def status():
        with server.cloud() as cloud:
            return cloud.instance(server.first["node"]["instance_uuid"]).status

    swap = send_technician(server, "--from-ironic", server.name, *login, "--accept", "netboot")
    CLOCK.wait_for("Nova to stop the instance", lambda: status() == "SHUTOFF", 120, 1)
    mac = server.fit_and_confirm()
    assert record_of(swap)["next_step"] is None
    assert (status(), server.real_power()) == ("ACTIVE", "power on")
    server.assert_in_service(mac)
