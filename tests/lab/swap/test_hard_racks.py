"""Swaps with the default scenario, on labs that are as unkind as a rack. Each boots its own."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from support.lab import booted
from support.server import Server, outcomes, read_until, record_of

from hil.model import Mac

pytestmark = pytest.mark.slow

README = Path(__file__).parents[3] / "README.md"
# Longer than the wait for a lease, which a firmware's request must not start.
FIRMWARE_SECONDS = 40


def test_pxe_firmware_an_ordinary_capture_host_and_a_sudo_login(tmp_path):
    flags = ["--firmware", "pxe", "--firmware-delay", FIRMWARE_SECONDS]
    flags += ["--capture", "host", "--login", "sudo"]
    with booted("--servers", "namespace", *flags) as lab:
        server = Server(lab, tmp_path)
        record = record_of(server.run("swap", server.arguments()[0], "--json"))
        assert {outcomes(record)[name] for name in ("dhcp-lease", "wire-mac")} == {"pass"}
        assert record["outage"]["end"] - record["outage"]["start"] > FIRMWARE_SECONDS
        assert server.rack.commands("power")[-3:] == ["power on", "power soft", "power on"]
        server.assert_in_service(record["new_mac"])


def test_a_bond_member_without_a_link_is_held_until_its_cable_is_in(tmp_path):
    with booted("--servers", "namespace", "--bonded") as lab:
        server = Server(lab, tmp_path)
        cable, card = ["ip", "link", "set", server.rack.cables[1]], Mac.random("52:54:00")
        # The ports get as long to come up as the server had to answer beforehand.
        swap = server.send_technician("--nic", "nic1", timeouts={"baseline": 15})
        lab.run(*cable, "down", check=True)
        server.rack.fit(1, card)
        assert server.run("confirm", "--mac", card).returncode == 0
        record = record_of(swap, 1)
        assert (outcomes(record)["links-kept"], record["held"]) == ("fail", True)
        assert "check its cable" in server.node()["maintenance_reason"]
        server.assert_answers(server.mac)

        commands = server.rack.commands("power")
        lab.run(*cable, "up", check=True)
        resumed = record_of(server.run("resume", "--json"))
        assert resumed["rerun"]
        assert server.rack.commands("power") == commands
        server.assert_in_service(server.mac)


def test_the_readmes_rack_commands_work_as_typed(tmp_path):
    block = re.search(r"\*\*Replace a NIC in a rack.*?```sh\n(.*?)```", README.read_text(), re.S)
    export, importing, edits, doctor, swap, confirm = block[1].splitlines()
    cloud, node, card = "mycloud", "node-7", Mac(re.search(r"--mac (\S+)", confirm)[1])
    with booted("--servers", "namespace", "--login", "sudo") as lab:
        # What the reader has: a cloud and a node of those names, and the BMC's password.
        server = Server(lab, tmp_path)
        login = {key: server.entry()["ssh"][key] for key in ("username", "key_file")}
        with server.cloud() as client:
            client.ironic.update_resource("nodes", server.name, name=node)
        server.name = node
        clouds = yaml.safe_load((lab.directory / "etc/clouds.yaml").read_text())["clouds"]
        (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {cloud: clouds["lab"]}}))
        (tmp_path / ".bmc-password").write_text(server.rack.password_file.read_text())
        home = {"HOME": str(tmp_path), "OS_CLIENT_CONFIG_FILE": str(tmp_path / "clouds.yaml")}
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)

        def typed(*lines):
            argv = ["sh", "-ec", "\n".join(lines)]
            return lab.popen(*argv, env=home, cwd=tmp_path, text=True, **pipes)

        def succeeds(command):
            output = command.communicate(timeout=600)
            assert command.returncode == 0, "".join(output)

        succeeds(typed(export, importing))
        assert re.findall('"(.*?)"', edits) == ["allow_swap: true", "common", "ssh", "swapper"]
        text = (tmp_path / "rack.yaml").read_text().replace("allow_swap: false", "allow_swap: true")
        text = re.sub(r"(?m)^# (common:|  ssh:|  swapper:)", r"\1", text)
        text = re.sub(r"(?m)^  ssh: .*", f"  ssh: {json.dumps(login)}", text)
        (tmp_path / "rack.yaml").write_text(text)
        succeeds(typed(export, doctor))
        swapping = typed(export, swap)
        read_until(swapping.stderr, "mac-update confirm")
        server.rack.fit(0, card)
        succeeds(typed(confirm))
        succeeds(swapping)

        server.assert_in_service(card)
        assert card in (tmp_path / "rack.yaml").read_text()
        assert json.loads((tmp_path / "swapped/record.json").read_text())["verdict"] == "pass"
