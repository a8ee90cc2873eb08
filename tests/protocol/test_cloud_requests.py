"""The cloud's client against a mock over HTTP, for answers that the lab's cloud never gives."""

import contextlib
import http.server
import json
import os
import signal
import subprocess
import threading
import time

import pytest
import yaml
from support.lab import MAC_UPDATE

from hil.errors import CloudError, CloudUnavailable
from mac_update_tempest import clouds_yaml

NODE = {
    "uuid": "uuid-0",
    "driver_info": {},
    "provision_state": "active",
    "target_provision_state": None,
    "target_power_state": None,
    "instance_uuid": None,
    "maintenance": False,
    "maintenance_reason": None,
}


class Ironic(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, asked = self.server, self.headers.get("X-OpenStack-Ironic-API-Version", "1.1")
        server.asked.set()
        server.may_answer.wait(60)
        too_new = int(asked[2:]) > server.highest
        node = {**server.node, **(server.since_1_95 if int(asked[2:]) >= 95 else {})}
        body = json.dumps(node).encode()
        status = server.first_statuses.pop() if server.first_statuses else server.status
        self.send_response(406 if too_new else status)
        self.send_header("X-OpenStack-Ironic-API-Maximum-Version", f"1.{server.highest}")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def ironic(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ironic) as server:
        server.node, server.since_1_95, server.status, server.highest = dict(NODE), {}, 200, 115
        server.asked, server.may_answer = threading.Event(), threading.Event()
        server.may_answer.set()
        server.first_statuses = []
        url = f"http://127.0.0.1:{server.server_port}"
        regions = [
            {"name": "far", "values": {"baremetal_endpoint_override": f"{url}/far"}},
            {"name": "near", "values": {"baremetal_endpoint_override": url}},
        ]
        cloud = {"auth_type": "none", "auth": {"endpoint": url}, "regions": regions}
        cloud["network_endpoint_override"] = url
        (tmp_path / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {"mock": cloud}}))
        for name in [name for name in os.environ if name.startswith("OS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def node():
    return clouds_yaml.connect("mock").node("node-0")


@pytest.mark.parametrize(("highest", "seen"), [(115, True), (96, True), (90, False), (78, False)])
def test_the_microversion_is_the_highest_that_both_know(ironic, highest, seen):
    ironic.highest, ironic.since_1_95 = highest, {"disable_power_off": True}
    assert node().always_on is seen


@pytest.mark.parametrize("status", [408, 429, 502, 503, 504, 400, 403, 500])
def test_only_answers_that_mean_later_are_waited_out(ironic, status):
    ironic.status = status
    with pytest.raises(CloudError) as raised:
        node()
    assert isinstance(raised.value, CloudUnavailable) == (status not in (400, 403, 500))


def test_a_hidden_node_points_at_the_tokens_scope(ironic):
    ironic.status = 404
    with pytest.raises(CloudError, match=r"the token's scope hides it.*--os-ironic-cloud"):
        node()


def test_a_port_is_gone_only_if_the_404_lasts(ironic, monkeypatch):
    monkeypatch.setattr("mac_update_tempest.cloud._GONE_AFTER", 1)
    ironic.node, ironic.first_statuses = {"port": {"binding:vif_type": "other"}}, [404]
    assert clouds_yaml.connect("mock").port("vif-0") == ironic.node["port"]
    ironic.status = 404
    with pytest.raises(CloudError, match="404"):
        clouds_yaml.connect("mock").port("vif-0")


def test_a_failed_state_is_no_move_in_progress(ironic):
    ironic.node.update(provision_state="deploy failed", target_provision_state="active")
    assert node().busy_with is None


def test_the_region_variable_counts_beside_a_named_cloud(ironic, monkeypatch):
    assert clouds_yaml.connect("mock").describe()["region"] == "far"
    monkeypatch.setenv("OS_REGION_NAME", "near")
    assert clouds_yaml.connect("mock").describe()["region"] == "near"


@pytest.mark.parametrize("release", [[], ["--release", "2026.2"]])
def test_a_signal_is_heard_while_the_cloud_hangs(ironic, tmp_path, release):
    ironic.may_answer.clear()
    entry = {
        "name": "node-0",
        "allow_swap": True,
        "nics": [{"name": "nic0", "mac": "52:54:00:00:00:01"}],
        "swapper": {"driver": "technician"},
        "bmc": {"protocol": "ipmi", "address": "127.0.0.1", "port": ironic.server_port},
    }
    entry["bmc"].update(username="admin", password={"env": "HOME"}, serial="A1B2C3")
    (tmp_path / "rack.yaml").write_text(yaml.safe_dump({"version": 1, "nodes": [entry]}))
    argv = [MAC_UPDATE, "swap", "rack.yaml", "--os-cloud", "mock", "--state-dir", "state", *release]
    with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as swap:
        try:
            assert ironic.asked.wait(60)
            sent = time.monotonic()
            swap.send_signal(signal.SIGTERM)
            said = swap.stderr.readline() + swap.stderr.readline()
            assert "interrupted" in said
            assert time.monotonic() - sent < 5
            assert swap.wait(60) == 3
        finally:
            swap.kill()
