"""The wheel as a gate installs it, under OpenStack's upper-constraints, and at its other limits.

Needs python3.10 to python3.13 on PATH, and root or sudo. To use saved constraints, set
MAC_UPDATE_CONSTRAINTS to a path in which {branch} stands for master or a release.
"""

import configparser
import os
import subprocess
import urllib.request
from pathlib import Path

import pytest
from support import jobs
from support.guest_box import open_box
from support.results import passed
from uv import find_uv_bin

from mac_update_tempest.certify import suite

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PUBLISHED = "https://releases.openstack.org/constraints/upper/{branch}"
# The jobs' nodes have Python 3.12. The constraints of master pin packages that need 3.11.
SERIES = sorted({jobs.series(job) for job in jobs.TEMPEST_JOBS.values()})
INSTALLS = [
    *(("3.12", series) for series in SERIES),
    ("3.10", SERIES[0]),
    ("3.11", "master"),
    ("3.10", "lowest-direct"),
    ("3.13", "highest"),
]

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
import pathlib
from hil import drivers, guest, model
shell = drivers.open_shell(model.SshAccess("guest", "127.0.0.1", key_file=pathlib.Path("/run/key")))
found = guest.find_interface(guest.interfaces(shell), "02:00:5e:10:00:01")
print(found.name)
"""


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True, timeout=900)


def declared(section, option):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    return setup[section][option].split()


def constraints(branch):
    place = os.environ.get("MAC_UPDATE_CONSTRAINTS", PUBLISHED).format(branch=branch)
    if "://" not in place:
        return Path(place).read_text()
    with urllib.request.urlopen(place, timeout=60) as answer:
        return answer.read().decode()


@pytest.mark.parametrize(("python", "versions"), INSTALLS)
def test_the_base_install_works_and_certifies_with_the_report_extra(
    wheel, tmp_path, python, versions
):
    venv = tmp_path / "venv"
    install = ["pip", "install", "--python", venv]
    if versions in SERIES:
        (tmp_path / "pins.txt").write_text(constraints(versions))
        install += ["--constraint", tmp_path / "pins.txt"]
    else:
        # A wheel's dependencies are not direct ones to uv, so they are named beside it.
        install += ["--resolution", versions, *declared("options", "install_requires")]
    uv("venv", "--python", python, "--no-python-downloads", venv)
    uv(*install, wheel)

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
        assert run('python -c "$1"', OVER_SSH) == "eth0\n"
        script = 'mac-update inventory import "$1" > rack; mac-update inventory check rack'
        assert "is valid: 3 node(s)" in run(script, str(ROOT / "etc/inventory.csv"))

        uv(*install, f"{wheel}[report]", *declared("options.extras_require", "report"))
        stream = tmp_path / "results.subunit"
        stream.write_bytes(passed(*(case for case in suite.installed() if case.part == "neutron")))
        assert "PASS" in run('mac-update certify "$1" --profile api --out bundle', str(stream))
