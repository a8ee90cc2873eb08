"""The IPMI client as a program that speaks JSON, a line for a line. The first holds the login.

Deprecated: the driver starts no process, and `hil.drivers.open_bmc` is the way to reach a BMC.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

from hil.drivers import _ipmi_session
from hil.drivers._ipmi_client import ATTEMPT_TIMEOUT, Client
from hil.drivers._ipmi_session import Failure

__all__ = ["Client", "Failure", "Session", "main"]


class Session(_ipmi_session.Session):
    """Takes pyghmi's arguments, and proposes the one cipher suite `suite`."""

    suite = 17

    def __init__(
        self,
        bmc: str,
        userid: str | bytes,
        password: str | bytes,
        port: int = 623,
        kg: bytes | None = None,
        onlogon: Callable[[dict[str, Any]], object] | None = None,
        privlevel: int | None = None,
        keepalive: bool = True,
    ) -> None:
        name, key = (
            each.encode() if isinstance(each, str) else each for each in (userid, password)
        )
        limit = _ipmi_session.Limit().allow(ATTEMPT_TIMEOUT)
        super().__init__(bmc, port, name, key, self.suite, limit, kg=kg, privlevel=privlevel)
        if onlogon:
            onlogon({"success": True})

    def raw_command(self, netfn: int, command: int, *, data: Any = ()) -> dict[str, Any]:
        self.limit.allow(ATTEMPT_TIMEOUT)
        return super().raw_command(netfn, command, data=data)


def main() -> None:
    client = Client(json.loads(sys.stdin.readline()))
    for request in map(json.loads, sys.stdin):
        try:
            reply = {"result": getattr(client, request["call"])(*request["arguments"])}
        except Failure as failure:
            reply = {"failure": failure.kind, "detail": failure.detail}
        # It may be long until the next line, and a BMC drops a session that idles.
        client.log_out()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
