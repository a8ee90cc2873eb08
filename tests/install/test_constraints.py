"""The wheel, with no extras, as a gate installs it: under OpenStack's upper-constraints.

Needs python3.10 to python3.13 on PATH, and root or sudo. To use saved constraints, set
MAC_UPDATE_CONSTRAINTS to a path in which {branch} stands for master or a release.
"""

import os
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
from support.guest_box import open_box
from uv import find_uv_bin

from mac_update_tempest.certify import suite

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PUBLISHED = "https://releases.openstack.org/constraints/upper/{branch}"
# The constraints of master pin packages that need Python 3.11.
BRANCHES = {"3.10": "2026.1", "3.11": "master", "3.12": "master", "3.13": "master"}

SSH_SERVER = """
mkdir -p /run/home/.ssh
echo guest:x:0:0::/run/home:/bin/sh >> /etc/passwd
ssh-keygen -q -t ecdsa -N '' -f /run/key
cp /run/key.pub /run/home/.ssh/authorized_keys
dropbearkey -t ed25519 -f /run/host-key
dropbear -s -r /run/host-key -p 127.0.0.1:22
ip link add eth0 address 02:00:5e:10:00:01 type veth peer name far0
"""
OVER_SSH = """
import pathlib, paramiko
from hil import drivers, guest, model
shell = drivers.open_shell(model.SshAccess("guest", "127.0.0.1", key_file=pathlib.Path("/run/key")))
found = guest.find_interface(guest.interfaces(shell), "02:00:5e:10:00:01")
print(paramiko.__version__.partition(".")[0], found.name)
"""


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True, timeout=900)


def constraints(branch):
    place = os.environ.get("MAC_UPDATE_CONSTRAINTS", PUBLISHED).format(branch=branch)
    if "://" not in place:
        return Path(place).read_text()
    with urllib.request.urlopen(place, timeout=60) as answer:
        return answer.read().decode()


@pytest.mark.parametrize("paramiko", [4, 5])
@pytest.mark.parametrize("python", BRANCHES)
def test_the_base_install_works(wheel, tmp_path, python, paramiko):
    pins = constraints(BRANCHES[python])
    if f"paramiko==={paramiko}." not in pins:
        pins = re.sub(r"(?m)^paramiko=.*", f"paramiko=={paramiko}.*", pins)
    (tmp_path / "pins.txt").write_text(pins)
    venv = tmp_path / "venv"
    uv("venv", "--python", python, "--no-python-downloads", venv)
    uv("pip", "install", "--python", venv, "--constraint", tmp_path / "pins.txt", wheel)

    # The box has no network, so no cloud.
    with open_box() as box:

        def run(script, *arguments):
            set_up = f"export HOME=/run/home PATH={venv}/bin:$PATH; cd $HOME"
            done = box.run(["sh", "-ec", f"{set_up}; {script}", "sh", *arguments], timeout=600)
            assert done.status == 0, done.stderr
            return done.stdout

        box.sh(SSH_SERVER)
        listed = run("tempest init workspace; cd workspace; tempest run --list-tests")
        ids = {case.id for case in suite.installed()}
        assert ids and {one for one in ids if one not in listed} == set()
        assert run('python -c "$1"', OVER_SSH) == f"{paramiko} eth0\n"
        script = 'mac-update inventory import "$1" > rack; mac-update inventory check rack'
        assert "is valid: 3 node(s)" in run(script, str(ROOT / "etc/inventory.csv"))
