"""BMCs that speak Redfish: sushy-tools' emulator, with one HTTPS port for each server.

The emulator cannot change a MAC, so the one PATCH that does is added here.
"""

import logging
import ssl
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bcrypt
import flask
from sushy_tools import error
from sushy_tools.emulator.main import app
from sushy_tools.emulator.resources.systems import fakedriver
from werkzeug.serving import ThreadedWSGIServer

from hil.errors import HilError
from hil.lab.rack.keys import CERTIFICATE, TLS_KEY
from hil.lab.rack.node import BMC_ADDRESS, BMC_USER
from hil.lab.rack.server import Server
from hil.model import Mac

ACTIONS = {
    "On": "on",
    "ForceOn": "on",
    "ForceOff": "off",
    "GracefulShutdown": "soft",
    "GracefulRestart": "reset",
    "ForceRestart": "reset",
}


def _server() -> Server:
    return flask.request.environ["rack.server"]


class RackSystems(fakedriver.FakeDriver):
    """The emulator's driver, in which each BMC shows its own server alone."""

    @property
    def systems(self) -> list[str]:
        return [_server().node.uuid]

    def _get(self, identity: str) -> dict[str, Any]:
        if identity != _server().node.uuid:
            raise error.NotFound()
        return super()._get(identity)

    def get_power_state(self, identity: str) -> str:
        return "On" if _server().is_on() else "Off"

    def set_power_state(self, identity: str, state: str) -> None:
        self._get(identity)
        if state not in ACTIONS:
            raise error.BadRequest(f"ResetType {state} is not supported")
        _server().control(ACTIONS[state])

    def set_boot_device(self, identity: str, boot_source: str) -> None:
        _server().set_boot_device(boot_source)
        super().set_boot_device(identity, boot_source)

    def get_nics(self, identity: str) -> list[dict[str, str]]:
        macs = _server().machine.macs()
        return [{"id": f"nic{slot}", "mac": mac} for slot, mac in enumerate(macs)]


@app.patch("/redfish/v1/Systems/<identity>/EthernetInterfaces/nic<int:slot>")
def set_mac(identity: str, slot: int) -> tuple[dict[str, Any], int]:
    node = _server().node
    wanted = flask.request.get_json().get("MACAddress")
    node.log(f"mac nic{slot} {wanted}")
    if not node.flag("bmc-ignores-writes"):
        try:
            node.fit(slot, Mac(wanted))
        except HilError as refusal:
            raise error.BadRequest(str(refusal)) from None
    return {}, 200


@app.after_request
def note(response: flask.Response) -> flask.Response:
    request = flask.request
    if request.method == "GET":
        node = _server().node
        node.log(f"read {request.path}")
        if request.path.rstrip("/") == f"/redfish/v1/Systems/{node.uuid}" and response.is_json:
            numbers = {"UUID": node.board_uuid, "SerialNumber": node.serial}
            response.set_data(flask.json.dumps(response.get_json() | numbers))
    elif response.status_code < 300 and (state := request.get_json().get("IndicatorLED")):
        _server().set_locator(state != "Off")
    return response


class RedfishBmc(ThreadedWSGIServer):
    def __init__(self, server: Server, tls: ssl.SSLContext) -> None:
        self._server = server
        self._tls = tls
        super().__init__(BMC_ADDRESS, server.node.bmc_port, self._respond)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return not self._server.node.flag("bmc-away")

    def finish_request(self, request: Any, client_address: Any) -> None:
        # The handshake happens here, in the request's thread, so a slow client holds up no other.
        with self._tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def _respond(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        return app(
            {**environ, "rack.server": self._server, "wsgi.url_scheme": "https"}, start_response
        )


def serve(rack: Path, servers: list[Server]) -> None:
    """Run the servers' BMCs for ever. Those of a rack have one password."""
    password = servers[0].node.password_file.read_bytes()
    users = rack / "redfish.htpasswd"
    users.write_bytes(BMC_USER.encode() + b":" + bcrypt.hashpw(password, bcrypt.gensalt(4)))
    systems = [{"uuid": each.node.uuid, "name": each.node.name} for each in servers]
    # The emulator has no plug-in point for drivers.
    fakedriver.FakeDriver = RackSystems
    app.configure(
        extra_config={
            "SUSHY_EMULATOR_FAKE_DRIVER": True,
            "SUSHY_EMULATOR_FAKE_SYSTEMS": [{**each, "boot_mode": "Legacy"} for each in systems],
            "SUSHY_EMULATOR_INDICATOR_LEDS": {each["uuid"]: "Off" for each in systems},
            "SUSHY_EMULATOR_STATE_DIR": str(rack / "redfish"),
            "SUSHY_EMULATOR_AUTH_FILE": str(users),
        }
    )
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(rack / CERTIFICATE, rack / TLS_KEY)
    for server in servers:
        threading.Thread(target=RedfishBmc(server, tls).serve_forever, daemon=True).start()
    threading.Event().wait()
