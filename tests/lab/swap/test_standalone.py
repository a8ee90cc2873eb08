"""Ironic as Bifrost runs it: a password of its own, and no Keystone or Neutron."""

import configparser
import contextlib
import json
import subprocess

import bcrypt
import pytest
import requests
import yaml
from support.lab import booted
from support.server import Server

from hil.clock import CLOCK
from hil.snapshot import addresses_of

pytestmark = pytest.mark.slow

PASSWORD, URL = "planted-bifrost", "http://127.0.0.1:6385"


def stand_alone(lab, folder):
    hashed = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
    (folder / "htpasswd").write_text(f"bifrost:{hashed}\n")
    settings, path = configparser.RawConfigParser(strict=False), lab.directory / "etc/ironic.conf"
    settings.read(path)
    settings["DEFAULT"].update(
        auth_strategy="http_basic", http_basic_auth_user_file=str(folder / "htpasswd")
    )
    with path.open("w") as file:
        settings.write(file)
    for service in ("ironic", "neutron", "keystone"):
        lab.stop_service(service)
    # It ends with the lab, whose own start would wait for it to take a token.
    lab.popen("/run/lab/venvs/core/bin/ironic", "--config-file", path, stderr=subprocess.DEVNULL)

    def has_drivers():
        with lab.entered(), contextlib.suppress(requests.ConnectionError):
            answer = requests.get(f"{URL}/v1/drivers", auth=("bifrost", PASSWORD), timeout=30)
            return answer.json()["drivers"]

    CLOCK.wait_for("Ironic", has_drivers, 120)
    auth = {"username": "bifrost", "password": PASSWORD}
    entry = {"auth_type": "http_basic", "endpoint": URL, "auth": auth}
    (folder / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {"bifrost": entry}}))
    return {"OS_CLOUD": "bifrost", "OS_CLIENT_CONFIG_FILE": str(folder / "clouds.yaml")}


def test_a_node_of_a_standalone_ironic_is_imported_and_swapped(tmp_path):
    with booted("--servers", "namespace") as lab:
        server = Server(lab, tmp_path)
        entry, [address] = server.entry(), addresses_of(server.first["port"])
        entry["ssh"]["address"] = address
        server.restart_with(f"ip address add {address}/24 dev $interface; kill $PPID")
        with server.cloud() as cloud:
            cloud.detach_vif(server.name, server.first["port"]["id"])
            cloud.set_maintenance(server.name, "to change its network interface")
            cloud.ironic.update_resource("nodes", server.name, network_interface="noop")
            cloud.set_maintenance(server.name, None)
        bifrost = stand_alone(lab, tmp_path)

        done = server.run("swap", *server.arguments(entry), "--json", **bifrost)
        assert done.returncode == 0, done.stderr
        [record] = json.loads(done.stdout)["swaps"]
        assert "guest" in record["changes"][0]["witnesses"]
        assert "neutron-mac" in record["inapplicable"]
        imported = lab.run("mac-update", "inventory", "import", "--from-ironic", env=bifrost)
        assert entry["nics"][0]["spare_mac"] in imported.stdout, imported.stderr
        assert PASSWORD not in done.stdout + done.stderr + imported.stdout
