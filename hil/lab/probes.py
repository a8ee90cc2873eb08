"""Ways to tell that a service is ready. They are cheap, since they run often."""

import socket

from hil.lab.definition import Probe


def accepts(address: int | str) -> Probe:
    """A port on the lab's loopback, or a Unix socket, takes connections."""

    def probe(_: object) -> bool:
        local = isinstance(address, str)
        with socket.socket(socket.AF_UNIX if local else socket.AF_INET) as client:
            client.settimeout(1)
            return client.connect_ex(address if local else ("127.0.0.1", address)) == 0  # type: ignore[arg-type]

    return probe
