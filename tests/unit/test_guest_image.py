"""The image's cache and archives. The tests of the lab boot the image itself."""

import gzip
import subprocess

import pytest

from hil.errors import InputError
from hil.lab.image import GuestImage, initrd, tools


def test_a_build_that_was_cut_short_or_lost_a_file_is_made_again(tmp_path):
    target, builds = tmp_path / "thing", []

    def interrupted(directory):
        (directory / "product").write_text("half")
        raise KeyboardInterrupt

    def whole(directory):
        builds.append(list(directory.iterdir()))
        (directory / "product").write_text("whole")

    with pytest.raises(KeyboardInterrupt):
        tools.cached(target, ["product"], interrupted)
    assert not target.exists()
    for _ in range(2):
        assert (tools.cached(target, ["product"], whole) / "product").read_text() == "whole"
    assert builds == [[]]
    (target / "product").unlink()
    assert (tools.cached(target, ["product"], whole) / "product").exists()


@pytest.mark.system
def test_each_server_has_a_lasting_host_key_of_its_own_and_its_files(tmp_path):
    (tmp_path / "base").write_bytes(b"")
    image = GuestImage(tmp_path / "kernel", tmp_path / "base")

    path, key = image.personalise(tmp_path, "one", "ssh-ed25519 AAAA", {"/etc/announce": "yes"})
    assert key.startswith("ssh-ed25519 AAAA")
    assert path.stat().st_mode & 0o777 == 0o600
    unpack = ["cpio", "--extract", "--quiet", "--to-stdout", "etc/announce", "etc/hostname"]
    assert subprocess.check_output(unpack, input=gzip.decompress(path.read_bytes())) == b"yesone\n"
    assert image.personalise(tmp_path, "one", "ssh-ed25519 AAAA")[1] == key
    assert image.personalise(tmp_path, "two", "ssh-ed25519 AAAA")[1] != key


def test_a_file_outside_the_guest_is_refused():
    with pytest.raises(InputError, match="not a plain path"):
        initrd.archive({"../outside": b""})
