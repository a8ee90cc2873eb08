"""A server's serial console over IPMI's Serial over LAN. It shows output, and takes no input."""

from typing import Any

from pyghmi.ipmi import console

from hil.lab.rack.node import RackNode

# An acknowledgement counts the characters in one byte.
PACKET_SIZE = 200
ALREADY = 0x80  # active, or inactive


class SerialOverLan:
    """As with a real BMC, one client at a time sees what is printed while it is connected."""

    def __init__(self, node: RackNode) -> None:
        self._node = node
        self._link: Any = None
        self._sent = 0

    @property
    def active(self) -> bool:
        return self._link is not None and not self._link.broken

    def activate(self, session: Any) -> None:
        if self.active:
            return session.send_ipmi_response(code=ALREADY)
        self._node.console_file.touch()
        self._sent = self._node.console_file.stat().st_size
        size, port = (each.to_bytes(2, "little") for each in (PACKET_SIZE + 4, self._node.bmc_port))
        session.send_ipmi_response(data=[0, 0, 0, 0, *size, *size, *port, 0xFF, 0xFF])
        self._link = console.ServerConsole(session, lambda _: None)
        return None

    def deactivate(self, session: Any) -> None:
        session.send_ipmi_response(code=0 if self.active else ALREADY)
        self._drop()

    def describe(self, session: Any) -> None:
        """Say which session has the console. Clients ask this to keep theirs alive."""
        owner = self._link.ipmi_session.managedsessionid if self.active else bytes(4)
        session.send_ipmi_response(data=[*owner, *bytes(8)])

    def forget(self, session: Any) -> None:
        if self.active and self._link.ipmi_session is session:
            self._drop()

    def relay(self) -> None:
        """Send what is new. While pyghmi waits for each acknowledgement, it serves all the BMCs."""
        while self.active:
            with self._node.console_file.open("rb") as printed:
                printed.seek(self._sent)
                text = printed.read(PACKET_SIZE)
            if not text:
                return
            self._sent += len(text)
            self._link.send_data(text)

    def _drop(self) -> None:
        if self._link:
            self._link.awaitingack = False
        self._link = None
