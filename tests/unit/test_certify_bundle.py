"""Bundles are written whole, replace nothing else, and show every later change."""

import hashlib
import json
import subprocess
from pathlib import Path

import pytest
from support.results import (
    API,
    CLOUD,
    KEEPS_IP,
    ODD_INPUT,
    PCAP,
    TRUNK,
    certify,
    command,
    deviated,
    failed,
    passed,
    skipped,
)


@pytest.fixture
def bundle(tmp_path, capsys):
    assert certify(tmp_path, passed(*API, files={"capture": PCAP})) == 0
    capsys.readouterr()
    return tmp_path / "bundle"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def make_key(folder, name):
    key = folder / name
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers = folder / f"{name}.allowed"
    signers.write_text(f"{name}@example.org {key.with_suffix('.pub').read_text()}")
    return key, signers


def test_a_bundle_holds_the_reports_the_captures_and_a_standard_manifest(bundle):
    assert json.loads((bundle / "record.json").read_text())["version"] == 1
    assert [path.read_bytes() for path in bundle.glob("captures/*.pcap")] == [PCAP]
    checked = subprocess.check_output(["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=bundle)
    assert checked.count(b": OK") == 4
    assert command("verify", bundle) == 0


@pytest.mark.parametrize(
    ("content", "status"),
    [(passed(KEEPS_IP), 3), (b"", 3), (failed(KEEPS_IP), 1), (b"<xml/>", 2)],
    ids=["one test", "empty", "failure", "no stream"],
)
def test_exit_status(tmp_path, content, status):
    assert certify(tmp_path, content) == status


def test_json_output_is_the_record(tmp_path, capsys):
    certify(tmp_path, passed(*API), options=["--json"])
    assert capsys.readouterr().out == (tmp_path / "bundle/record.json").read_text()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda at: (at / "report.html").write_text("PASS"), "report.html was edited"),
        (lambda at: (at / "junit.xml").unlink(), "junit.xml was removed"),
        (lambda at: (at / "captures/.extra").touch(), "captures/.extra was added"),
        (lambda at: (at / "link").symlink_to(at.parent), "link was added"),
        (lambda at: (at / "SHA256SUMS").unlink(), "SHA256SUMS was removed"),
        (lambda at: (at / "SHA256SUMS").write_text("# mac-update bundle, version 1\nx"), "line 2"),
    ],
)
def test_verify_names_each_change(bundle, capsys, change, problem):
    change(bundle)
    assert command("verify", bundle) == 1
    assert problem in capsys.readouterr().out


def test_verify_refuses_what_it_cannot_read(bundle, capsys):
    assert command("verify", bundle.parent) == 2
    assert command("verify", bundle, "--allowed-signers", bundle / "absent") == 2
    (bundle / "SHA256SUMS").write_text("# mac-update bundle, version 2\n")
    assert command("verify", bundle) == 2
    assert "needs a newer mac-update" in capsys.readouterr().err


def test_a_signature_holds_only_for_allowed_signers_and_the_signed_manifest(tmp_path, capsys):
    key, allowed = make_key(tmp_path, "release")
    _, others = make_key(tmp_path, "other")
    bundle = tmp_path / "bundle"
    assert certify(tmp_path, failed(KEEPS_IP), options=["--sign", key]) == 1
    assert command("verify", bundle, "--allowed-signers", allowed) == 0
    assert "signed by release@example.org" in capsys.readouterr().out
    assert command("verify", bundle, "--allowed-signers", others) == 1

    page, manifest = bundle / "report.html", bundle / "SHA256SUMS"
    old, new = (hashlib.sha256(text).hexdigest() for text in (page.read_bytes(), b"PASS"))
    page.write_bytes(b"PASS")
    manifest.write_text(manifest.read_text().replace(old, new))
    assert command("verify", bundle) == 1
    (bundle / "SHA256SUMS.sig").unlink()
    assert command("verify", bundle, "--allowed-signers", allowed) == 1
    assert "the bundle is not signed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("demands", "unmet"),
    [
        (["--verdict=fail", "--profile=strict + api"], None),
        (["--profile=strict"], None),
        (["--verdict=pass"], "its verdict is fail, not pass"),
        (["--profile=api+vm"], "it is for the profile api+strict, not for the profile api+vm"),
        (["--profile="], "not for the profile"),
    ],
)
def test_verify_can_demand_a_verdict_and_a_profile(tmp_path, capsys, demands, unmet):
    assert certify(tmp_path, passed(*API) + failed(TRUNK), profile="api+strict") == 1
    capsys.readouterr()
    assert command("verify", tmp_path / "bundle", *demands) == (1 if unmet else 0)
    assert (unmet or "Its verdict is fail, for the profile api+strict.") in capsys.readouterr().out
    command("verify", tmp_path / "bundle", *demands, "--json")
    assert bool(json.loads(capsys.readouterr().out)["unmet"]) is bool(unmet)


def test_diff_and_history_check_signatures(bundle, tmp_path, capsys):
    key, signers = make_key(tmp_path, "release")
    _, strangers = make_key(tmp_path, "stranger")
    assert certify(tmp_path, passed(*API), out="signed", options=["--sign", key]) == 0
    signed = tmp_path / "signed"
    capsys.readouterr()

    assert command("diff", signed, bundle) == 0
    assert "signature: present -> absent" in capsys.readouterr().out
    for verb in (["diff"], ["history", "--out", tmp_path / "history.html"]):
        assert command(*verb, signed, signed, "--allowed-signers", signers) == 0
        assert command(*verb, signed, bundle, "--allowed-signers", signers) == 2
        assert "the bundle is not signed" in capsys.readouterr().err
        assert command(*verb, signed, signed, "--allowed-signers", strangers) == 2
        assert "does not allow" in capsys.readouterr().err


def test_an_old_bundle_is_replaced_whole(bundle):
    assert certify(bundle.parent, failed(KEEPS_IP)) == 1
    assert not (bundle / "captures").exists()
    assert sorted(path.name for path in bundle.parent.iterdir()) == ["bundle", "run-0.subunit"]


@pytest.mark.parametrize("out", ["bundle", "bundle/captures", "bundle/notes.txt"])
def test_a_users_files_are_never_replaced(bundle, out):
    (bundle / "notes.txt").write_text("mine")
    before = contents(bundle)
    assert certify(bundle.parent, passed(*API), out=out) == 2
    assert contents(bundle) == before


def test_a_failure_to_sign_keeps_the_old_bundle(bundle, capsys):
    before = contents(bundle)
    assert certify(bundle.parent, passed(*API), options=["--sign", bundle.parent / "no-key"]) == 2
    assert "cannot sign" in capsys.readouterr().err
    assert contents(bundle) == before
    assert not list(bundle.parent.glob(".*"))


def test_a_failure_to_rename_keeps_the_old_bundle(bundle, monkeypatch):
    before, rename = contents(bundle), Path.rename

    def refuse_the_new(path, target):
        if path.parts[-2:] == ("new", "SHA256SUMS"):  # the last to be moved in
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", refuse_the_new)
    assert certify(bundle.parent, passed(*API)) == 2
    assert contents(bundle) == before


def test_diff_shows_what_changed_and_what_got_worse(bundle, capsys):
    cloud = {**CLOUD, "versions": {"neutron": "29.1.0"}}
    content = failed(KEEPS_IP, cloud=cloud) + deviated(ODD_INPUT, "odd-input", cloud=cloud)
    certify(bundle.parent, content + skipped(TRUNK, cloud=cloud), out="new")
    capsys.readouterr()
    assert command("diff", bundle, bundle.parent / "new") == 1
    assert {
        "worse verdict: pass -> fail",
        "      version neutron: 29.0.0 -> 29.1.0",
        "worse requirement valid-unique: pass -> deviation",
        "      deviation odd-input: absent -> tolerated",
        f"worse test {TRUNK.name}: pass -> not shown",
    } <= set(capsys.readouterr().out.splitlines())
    assert command("diff", bundle.parent / "new", bundle) == 0


def test_diff_sees_no_change_between_equal_runs_and_refuses_an_edited_one(bundle, capsys):
    certify(bundle.parent, passed(*API), out="new")
    assert command("diff", bundle, bundle.parent / "new") == 0
    assert capsys.readouterr().out.endswith("Nothing changed.\n")
    (bundle / "record.json").write_text("{}")
    assert command("diff", bundle, bundle.parent / "new") == 2
