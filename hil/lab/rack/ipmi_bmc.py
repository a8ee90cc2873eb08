"""A BMC that speaks IPMI: pyghmi's, with a serial number, a locator light and a console."""

import uuid
from typing import Any

from pyghmi.ipmi import bmc
from pyghmi.ipmi.private import serversession
from pyghmi.ipmi.private.session import Session

from hil.lab.rack.ipmi_console import SerialOverLan
from hil.lab.rack.node import BMC_ADDRESS, BMC_USER
from hil.lab.rack.server import Server

# Commands, as (network function, number).
IDENTIFY, FRU_SIZE, FRU_READ = (0x00, 0x04), (0x0A, 0x10), (0x0A, 0x11)
ACTIVATE_CONSOLE, DEACTIVATE_CONSOLE, CONSOLE_OWNER = (0x06, 0x48), (0x06, 0x49), (0x06, 0x4B)
# Every command that can change something is logged where it is carried out.
CHANGING = {(0x00, 0x02), (0x00, 0x08), IDENTIFY}
SHA1 = 1
NO_MATCHING_CIPHER_SUITE = 0x11
# Seconds between looks at the consoles, while a client has one open and while none has.
RELAY_INTERVAL, IDLE_INTERVAL = 0.2, 30


class Suite3Session(serversession.ServerSession):
    """A session that refuses every cipher suite but 3, as a real BMC refuses what it lacks."""

    def create_open_session_response(self, request: bytes) -> bytearray:
        accepted = super().create_open_session_response(request)
        if request[12] == SHA1:
            return accepted
        return bytearray([request[0], NO_MATCHING_CIPHER_SUITE, 0, 0]) + request[4:8]

    def _handle_ipmi_packet(self, *arguments: Any, **options: Any) -> None:
        if not self.bmc.server.node.flag("bmc-away"):
            super()._handle_ipmi_packet(*arguments, **options)

    def unregister_keepalive(self, keepalive: object) -> None:
        """Do without pyghmi's keepalive when a console's client is gone: it raises in a server."""

    def close_server_session(self) -> None:
        self.bmc.console.forget(self)


class IpmiBmc(bmc.Bmc):
    def __init__(self, server: Server) -> None:
        self.server = server
        node = server.node
        users = {BMC_USER: node.password_file.read_text()}
        super().__init__(users, port=node.bmc_port, address=BMC_ADDRESS)
        self.console = SerialOverLan(node)

    def sessionless_data(self, data: bytes, sockaddr: Any) -> None:
        if not self.server.node.flag("bmc-away"):
            super().sessionless_data(data, sockaddr)

    def handle_raw_request(self, request: dict[str, Any], session: Any) -> None:
        command, data = (request["netfn"], request["command"]), request["data"]
        if command not in CHANGING:
            self.server.node.log("read {:#04x} {:#04x}".format(*command))
        if command == IDENTIFY:
            self.server.set_locator(not data or any(data))
            session.send_ipmi_response()
        elif command == FRU_SIZE:
            session.send_ipmi_response(data=[len(_fru(self.server.node.serial)), 0, 0])
        elif command == FRU_READ:
            chunk = _fru(self.server.node.serial)[data[1] + 256 * data[2] :][: data[3]]
            session.send_ipmi_response(data=[len(chunk), *chunk])
        elif command == ACTIVATE_CONSOLE:
            self.console.activate(session)
        elif command == DEACTIVATE_CONSOLE:
            self.console.deactivate(session)
        elif command == CONSOLE_OWNER:
            self.console.describe(session)
        else:
            super().handle_raw_request(request, session)

    def get_system_guid(self) -> uuid.UUID:
        return uuid.UUID(self.server.node.board_uuid)

    def get_power_state(self) -> str:
        return "on" if self.server.is_on() else "off"

    def power_on(self) -> None:
        self.server.control("on")

    def power_off(self) -> None:
        self.server.control("off")

    def power_shutdown(self) -> None:
        self.server.control("soft")

    def power_reset(self) -> None:
        self.server.control("reset")

    power_cycle = power_reset

    def get_boot_device(self) -> str:
        return self.server.boot_device

    def set_boot_device(self, bootdevice: str) -> None:
        self.server.set_boot_device(bootdevice)


def serve(servers: list[Server]) -> None:
    """Run the servers' BMCs for ever. pyghmi runs all those of a process from one loop."""
    serversession.ServerSession = Suite3Session
    consoles = [IpmiBmc(server).console for server in servers]
    while True:
        watched = [console for console in consoles if console.active]
        for console in watched:
            console.relay()
        Session.wait_for_rsp(RELAY_INTERVAL if watched else IDLE_INTERVAL)


def _fru(serial: str) -> bytes:
    """A header and a product area, in the format of the IPMI FRU specification."""
    # Maker, name, model, version, serial number, asset tag and file id; 0xC0 marks text.
    texts = ("mac-update", "virtual server", "", "", serial, "", "")
    fields = b"".join(bytes([0xC0 | len(text)]) + text.encode() for text in texts) + b"\xc1"
    blocks = (len(fields) + 3) // 8 + 1
    product = (bytes([1, blocks, 0]) + fields).ljust(blocks * 8 - 1, b"\0")
    header = bytes([1, 0, 0, 0, 1, 0, 0])
    return b"".join(area + bytes([-sum(area) % 256]) for area in (header, product))
