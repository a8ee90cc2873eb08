"""The version names the commit where the installation knows it, and never another project's."""

import json
import subprocess
from importlib import metadata

import pytest
from support.results import API, certify, command, passed

from mac_update_tempest import version


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """An installation of version 9.9 in `tmp_path / "source"`. Returns its metadata's folder."""
    info = tmp_path / "source/x.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: x\nVersion: 9.9\n")
    monkeypatch.setattr(version, "_SOURCE", info.parent)
    monkeypatch.setattr(metadata, "distribution", lambda name: metadata.PathDistribution(info))
    return info


def commit_all(folder):
    git = ["git", "-C", folder, "-c", "user.name=x", "-c", "user.email=x@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "x"], ["tag", "-am", "x", "v1"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:12]


def build():
    return version.build_version.__wrapped__()


def test_a_checkout_gives_its_commit_and_says_if_it_was_edited(installed):
    (installed.parent / "module.py").write_text("")
    commit = commit_all(installed.parent)
    assert build() == f"9.9+g{commit}"
    (installed.parent / "module.py").write_text("edited = True")
    assert build() == f"9.9+g{commit}.dirty"


def test_an_installation_inside_another_repository_has_no_commit(installed, tmp_path):
    (installed / "direct_url.json").write_text('{"url": "file:///x", "dir_info": {}}')
    commit_all(tmp_path)
    assert build() == "9.9"


def test_pips_record_gives_the_commit(installed):
    (installed / "direct_url.json").write_text(json.dumps({"vcs_info": {"commit_id": "ab" * 20}}))
    assert build() == "9.9+gabababababab"


def test_the_flag_and_the_reports_give_the_build(tmp_path, capsys):
    with pytest.raises(SystemExit):
        command("--version")
    assert capsys.readouterr().out.strip() == version.build_version()
    certify(tmp_path, passed(*API))
    for name in ("record.json", "report.html"):
        assert version.build_version() in (tmp_path / "bundle" / name).read_text()
