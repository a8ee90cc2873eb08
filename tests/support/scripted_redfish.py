"""A Redfish service on loopback that serves whatever a test puts into its tree."""

import contextlib
import copy
import dataclasses
import http.server
import json
import threading

from hil.clock import CLOCK
from hil.drivers import open_bmc
from hil.model import BmcAccess, Mac, Nic, Node
from hil.protocols import SwapJob
from hil.secret import Secret

OLD, SPARE, OWN = (Mac(f"02:00:00:00:00:0{digit}") for digit in "abc")
SYSTEMS, MANAGER, CHASSIS = "/redfish/v1/Systems", "/redfish/v1/Managers/1", "/redfish/v1/Chassis/1"
SYSTEM = f"{SYSTEMS}/1"
NIC, OWN_NIC = f"{SYSTEM}/Nics/1", f"{MANAGER}/Nics/1"


def link(path):
    return {"@odata.id": path}


TREE = {
    SYSTEMS: {"Members": [link(SYSTEM)]},
    SYSTEM: {
        "UUID": "00000000-0000-0000-0000-000000000000",
        "SerialNumber": "CN123 ",
        "BiosVersion": "2.1",
        "PowerState": "Off",
        "EthernetInterfaces": link(f"{SYSTEM}/Nics"),
        "Links": {"ManagedBy": [link(MANAGER)], "Chassis": [link(CHASSIS)]},
    },
    f"{SYSTEM}/Nics": {
        "Members": [link(f"{SYSTEM}/Nics/0")],
        "Members@odata.nextLink": f"{SYSTEM}/Nics?$skip=1",
    },
    f"{SYSTEM}/Nics?$skip=1": {"Members": [link(NIC)]},
    f"{SYSTEM}/Nics/0": {"MACAddress": ""},
    NIC: {"MACAddress": OLD.upper(), "@odata.etag": 'W/"1"'},
    MANAGER: {"FirmwareVersion": "7.0", "EthernetInterfaces": link(f"{MANAGER}/Nics")},
    f"{MANAGER}/Nics": {"Members": [link(OWN_NIC)]},
    OWN_NIC: {"MACAddress": OWN},
    CHASSIS: {"LocationIndicatorActive": False},
}


class Scripted(http.server.BaseHTTPRequestHandler):
    """Serves the server's tree. Text in place of a resource is a redirect; a function answers."""

    def parse_request(self):
        """The server's `gate` sees each request first, and returns True if it has answered."""
        return super().parse_request() and not self.server.gate(self)

    def do_GET(self):
        found = self.server.tree.get(self.path)
        if callable(found):
            found(self)
        elif isinstance(found, str):
            self.answer(308, Location=found)
        else:
            self.answer(200 if found else 404, found)

    def do_PATCH(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        resource = self.server.tree.get(self.path, {})
        if self.server.refusals:
            self.server.writes.append((self.path, body))
            return self.answer(*self.server.refusals.pop(0))
        if "@odata.etag" in resource and self.headers["If-Match"] != '"1"':
            return self.answer(412)
        self.server.writes.append((self.path, body))
        resource.update(body)
        return self.answer(200)

    do_POST = do_PATCH

    def answer(self, status, body=None, **headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def scripted_bmc(folder, tls=None):
    """`writes` lists the changes that it got. `refusals` are its answers to the next ones."""
    (folder / "password").write_text("planted-password")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.tree, server.writes, server.refusals = copy.deepcopy(TREE), [], []
        server.gate = lambda request: False
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.access = BmcAccess("redfish", url, "admin", Secret(file=folder / "password"))
        server.bmc, nic = open_bmc(server.access), Nic("nic0", OLD, SPARE)
        node = Node("n", (nic,), bmc=server.access)
        server.job = SwapJob("run-1", node, nic, server.bmc, folder, 30, CLOCK, print)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def opened(scripted, **changes):
    return open_bmc(dataclasses.replace(scripted.access, **changes))
