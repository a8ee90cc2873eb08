"""`certify --swap` counts a technician's swap, if it is intact and was made on the same cloud."""

import json
import subprocess
from dataclasses import replace

import pytest
from support import results
from support.results import API, CLOUD, IRONIC, PCAP, case, certify, command, failed, passed, swap

from hil.model import Fidelity
from hil.record import CheckResult, Outcome
from mac_update_tempest.certify import report_swaps
from mac_update_tempest.certify.swap_bundles import SWAP_TESTS

SWAP = case(f"{SWAP_TESTS}test_new_nic_is_leased_the_same_address", "dhcp", "nic-replacement")
TESTED = {**CLOUD, "endpoint": "https://cloud.example.org/identity/v3", "region": "north"}
SWAPPED = {"endpoint": "https://Cloud.example.org:443/identity/", "region": "north"}
LEASE = CheckResult("dhcp-lease", "dhcp", Outcome.PASS, "Leased.")
WIRE = CheckResult("wire-mac", "nic-replacement", Outcome.PASS, "It was heard.")
BOUND = CheckResult("x", "nic-replacement", Outcome.DEVIATION, "500", None, "ironic-bound-port")
NO_INVENTORY = results.skipped(results.fixture("setUp", SWAP), "inventory is not set")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "CASES", (*API, IRONIC, SWAP))

    def swap_and_certify(
        profile="hardware",
        ending=NO_INVENTORY,
        cloud=(),
        then=None,
        kept=results.ADDRESS_KEPT,
        beside=(),
        **fields,
    ):
        fields = {"fidelity": Fidelity.PHYSICAL, "checks": [LEASE, WIRE], **fields}
        fields["checks"] = [*fields["checks"], *kept]
        record = swap(cloud={**SWAPPED, "release": "2026.2", **dict(cloud)}, **fields)
        report_swaps(
            [*beside, record], {"run-1": PCAP}, tmp_path / "swap", consoles={"run-1": b"login:"}
        )
        options = ["--swap", tmp_path / "swap", *((then and then(tmp_path / "swap")) or ())]
        content = passed(*API, IRONIC, cloud=TESTED) + ending
        return certify(tmp_path, content, profile=profile, options=options)

    return swap_and_certify


def test_a_physical_swap_certifies_hardware(run, tmp_path):
    assert run() == 0
    record = json.loads((tmp_path / "bundle/record.json").read_text())
    statuses = {one["name"]: one["status"] for one in record["results"]}
    assert (statuses[SWAP.name], statuses["node-0: dhcp-lease"]) == ("not shown", "pass")
    assert record["inputs"][-1]["name"] == "swap"
    assert (tmp_path / "bundle/captures/run-1.pcap").read_bytes() == PCAP
    assert (tmp_path / "bundle/consoles/run-1.txt").read_text() == "login:"
    assert command("verify", tmp_path / "bundle") == 0
    alone = passed(*API, IRONIC, cloud=TESTED) + NO_INVENTORY
    assert certify(tmp_path, alone, profile="hardware") == 3


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"fidelity": Fidelity.VIRTUAL, "declared_fidelity": Fidelity.PHYSICAL}, 3),
        ({"fidelity": Fidelity.VIRTUAL, "profile": "baremetal"}, 0),
        ({"held": True}, 3),
        ({"kept": []}, 3),
        ({"kept": results.ADDRESS_KEPT[:2]}, 3),
        ({"kept": [], "ending": passed(SWAP, cloud=TESTED, swaps=[swap(run_id="virtual")])}, 3),
        ({"ending": passed(SWAP, cloud=TESTED, swaps=[swap(run_id="virtual")])}, 0),
        ({"error": "The BMC is gone."}, 1),
        ({"checks": [WIRE]}, 3),
        ({"checks": [WIRE, replace(LEASE, outcome=Outcome.NOT_RUN, skipped=True)]}, 3),
        ({"checks": [LEASE, replace(WIRE, name="ping")]}, 3),
        ({"checks": [LEASE, WIRE, BOUND]}, 0),
        ({"checks": [LEASE, WIRE, BOUND], "profile": "hardware+strict"}, 1),
        ({"ending": failed(SWAP, cloud=TESTED)}, 1),
        ({"cloud": {"release": "2026.1 or 2026.2", "region": ""}}, 0),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else None,
)
def test_the_swap_is_judged_on_the_profiles_terms(run, options, status):
    assert run(**options) == status


@pytest.mark.parametrize(
    ("cloud", "cause"),
    [
        ({"endpoint": "https://cloud.example.org:5000"}, "was made on https://cloud.example.org:"),
        ({"endpoint": ""}, "does not say which cloud"),
        ({"region": "south"}, "in the region south, but the results are from north"),
        ({"release": "2025.1"}, "was made on 2025.1, but the results are from 2026.2"),
    ],
)
def test_a_swap_on_another_cloud_is_refused(run, tmp_path, capsys, cloud, cause):
    assert run(cloud=cloud) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "bundle").exists()


def test_a_swap_says_that_the_cloud_was_not_stock(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OS_MAC_UPDATE__FAULT", "keeps-lease")
    monkeypatch.setenv("OS_MAC_UPDATE__FIXES", "odd-input, ironic-bound-port")
    changed = "fault keeps-lease, fix odd-input, fix ironic-bound-port"
    assert run() == 2
    assert f"It ran with: {changed}." in (tmp_path / "swap/report.html").read_text()
    assert f"ran with {changed}, but the tests with no fault or fix" in capsys.readouterr().err
    monkeypatch.setitem(TESTED, "fault", "keeps-lease")
    monkeypatch.setitem(TESTED, "fixes", ["ironic-bound-port", "odd-input"])
    assert run() == 0


def test_a_node_that_was_refused_is_named_and_not_counted(run, tmp_path, capsys):
    refused = {"error": "It is powered off.", "node_state": "untouched", "checks": []}
    assert run(beside=[swap(run_id="run-2", node="node-1", **refused)]) == 0
    (note,) = json.loads((tmp_path / "bundle/record.json").read_text())["notes"]
    assert note == "Not counted, from swap: node-1 was not swapped: It is powered off."
    assert run(kept=[], **refused) == 2
    assert "holds no swap. node-0 was not swapped: It is powered off." in capsys.readouterr().err


def test_an_edited_bundle_is_refused(run, capsys):
    def promote(folder):
        record = folder / "record.json"
        record.write_text(record.read_text().replace('"virtual"', '"physical"'))

    assert run(fidelity=Fidelity.VIRTUAL, then=promote) == 2
    assert "record.json was edited" in capsys.readouterr().err


def test_a_signature_can_be_demanded(run, tmp_path, capsys):
    key, signers = tmp_path / "key", tmp_path / "signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"technician {key.with_suffix('.pub').read_text()}")

    def sign(folder):
        argv = ["ssh-keygen", "-Y", "sign", "-n", "mac-update-bundle", "-f", key]
        subprocess.run([*argv, folder / "SHA256SUMS"], check=True)
        return ["--allowed-signers", signers]

    assert run(then=lambda folder: ["--allowed-signers", signers]) == 2
    assert "not signed" in capsys.readouterr().err
    assert run(then=sign) == 0


def test_the_wrong_folder_is_named_and_the_swaps_bundle_is_kept(run, tmp_path, capsys):
    assert run() == 0
    stream, swapped, certified = (tmp_path / name for name in ("run-0.subunit", "swap", "bundle"))
    for arguments, cause in (
        (["--swap", certified, "--out", tmp_path / "new"], "the bundle of a certification"),
        (["--swap", swapped, "--out", swapped], "would overwrite the swap's own bundle"),
        ([swapped, "--out", tmp_path / "new"], "a swap's bundle follows --swap"),
    ):
        assert command("certify", stream, *arguments, "--profile", "hardware") == 2
        assert cause in capsys.readouterr().err
    assert json.loads((swapped / "record.json").read_text())["profile"] is None
