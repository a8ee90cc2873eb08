"""`inventory import --learn`, against pyghmi's BMC, sushy-tools and a scripted Redfish service."""

import hashlib
import json
import os
import ssl
import subprocess

import pytest
from support.rack import running_rack
from support.scripted_redfish import CHASSIS, OLD, SPARE, link, scripted_bmc

from hil import inventory
from mac_update_tempest.cli.main import main


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "sheet.csv"


@pytest.fixture
def imported(sheet, capsys):
    def imported(*options, status=0):
        assert main(["inventory", "import", str(sheet), "--password-env=PW", *options]) == status
        out, err = capsys.readouterr()
        assert os.environ.get("PW", "no password") not in out + err
        sheet.with_suffix(".yaml").write_text(out)
        return inventory.load(sheet.with_suffix(".yaml")).nodes[0], err

    return imported


@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
def test_identities_are_learnt_on_request_and_nothing_is_changed(
    protocol, sheet, imported, tmp_path, monkeypatch
):
    with running_rack(tmp_path, bmc=protocol, nodes=1, servers="namespace") as [bench]:
        bmc = bench.node.bmc
        row = ["n1", bench.real.macs[0], protocol, bmc.address, bmc.port or "", bmc.username]
        sheet.write_text("Name,MAC,Protocol,BMC,BMC port,User\n" + ",".join(map(str, row)))
        monkeypatch.setenv("PW", bmc.password.reveal())
        assert imported()[0].bmc.uuid is None

        node, notes = imported("--learn=all,fingerprint")
        assert (node.bmc.uuid, node.allow_swap) == (bench.real.uuid, False)
        assert f"n1: learnt from its BMC: uuid {bench.real.uuid}" in notes
        assert bench.real.commands() == bench.real.commands("read")

        monkeypatch.delenv("PW")
        node, notes = imported("--learn=identity", status=3)
        assert node.bmc.uuid is None
        assert "n1: its BMC could not be asked" in notes and "PW" in notes


def test_a_self_signed_bmc_is_asked_only_once_it_is_trusted(sheet, imported, tmp_path, monkeypatch):
    pem, key = tmp_path / "bmc.pem", tmp_path / "bmc.key"
    argv = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=bmc"]
    argv += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", pem]
    subprocess.run(argv, check=True, capture_output=True, timeout=60)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem, key)
    monkeypatch.setenv("PW", "planted-password")
    with scripted_bmc(tmp_path, tls) as scripted:
        sheet.write_text(f"Name,MAC,BMC,User\nn1,{OLD},{scripted.access.address},admin")
        node, notes = imported("--learn=all", status=3)
        assert (node.bmc.serial, node.bmc.fingerprint) == (None, None)
        assert "not trusted" in notes

        node, _ = imported("--learn=all", f"--ca-file={pem}")
        assert (node.bmc.serial, node.bmc.ca_file) == ("CN123", pem)

        node, notes = imported("--learn=all,fingerprint")
        digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem.read_text())).hexdigest()
        assert (node.bmc.serial, node.bmc.fingerprint) == ("CN123", digest)
        assert f"unverified: its certificate's SHA-256 is {digest}" in notes
    assert "n1: its BMC showed no certificate" in imported("--learn=fingerprint", status=3)[1]


def test_a_redfish_bmc_tells_which_ports_share_a_card(sheet, imported, tmp_path, monkeypatch):
    third, fourth = "02:00:00:00:00:03", "02:00:00:00:00:04"
    label = {"Location": {"PartLocation": {"ServiceLabel": "Slot 2"}}}
    adapters = {
        "A": (
            {"Controllers": [label]},
            "Ports",
            [{"Ethernet": {"AssociatedMACAddresses": [mac.upper()]}} for mac in (OLD, SPARE)],
        ),
        "B": (label, "NetworkPorts", [{"AssociatedNetworkAddresses": [third]}]),
        "NIC.Slot.4": ({}, "NetworkDeviceFunctions", [{"Ethernet": {"MACAddress": fourth}}]),
    }
    monkeypatch.setenv("PW", "planted-password")
    with scripted_bmc(tmp_path) as scripted:
        macs = f"{OLD} {third} {SPARE} {fourth}"
        sheet.write_text(f"Name,MAC,BMC,User\nn1,{macs},{scripted.access.address},admin")
        assert "nothing tells which of its NICs share a card" in imported("--learn=cards")[1]

        def collection(owner, name, members):
            path = f"{owner}/{name}"
            scripted.tree[owner][name] = link(path)
            scripted.tree[path] = {"Members": [link(f"{path}/{key}") for key in members]}
            scripted.tree |= {f"{path}/{key}": dict(body) for key, body in members.items()}

        collection(CHASSIS, "NetworkAdapters", {key: one[0] for key, one in adapters.items()})
        for key, (_, kind, ports) in adapters.items():
            collection(f"{CHASSIS}/NetworkAdapters/{key}", kind, dict(enumerate(ports)))
        node, notes = imported("--learn=cards")
        assert not scripted.writes
    slots = [nic.slot for nic in node.nics]
    assert slots == ["Slot 2", f"{CHASSIS}/NetworkAdapters/B", "Slot 2", "NIC.Slot.4"]
    assert "the card in Slot 2 has nic0 and nic2" in notes
    assert node.bmc.serial is None


@pytest.mark.parametrize("inspected", [True, False])
def test_ironics_inspection_tells_which_ports_share_a_card(
    inspected, sheet, imported, scripted, tmp_path, monkeypatch
):
    def inspection(request):
        assert int(request.headers["X-OpenStack-Ironic-API-Version"].removeprefix("1.")) >= 81
        interfaces = [
            {"mac_address": mac, "pci_address": f"0000:3b:00.{function}"}
            for function, mac in enumerate((OLD, SPARE))
        ]
        request.answer(200 if inspected else 404, {"inventory": {"interfaces": interfaces}})

    def ironic(request):
        if request.path == "/v1/nodes/u1/inventory":
            inspection(request)
        else:
            request.answer(200, {"nodes": [{"name": "n1", "uuid": "u1"}]})
        return True

    scripted.gate = ironic
    cloud = {"auth_type": "none", "baremetal_endpoint_override": scripted.access.address}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"here": cloud}}))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    sheet.write_text(f"Name,MAC\nn1,{OLD} {SPARE}")
    node, _ = imported("--learn=cards", "--os-cloud=here")
    assert {nic.slot for nic in node.nics} == {"PCI 0000:3b:00" if inspected else None}
