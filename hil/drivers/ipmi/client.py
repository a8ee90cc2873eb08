"""The IPMI commands that a swap needs, over a session that is opened on demand."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from hil.bmc_address import locate
from hil.drivers.ipmi.fru import read_fru
from hil.drivers.ipmi.session import APPLICATION, OPERATOR, SUITES, Failure, Limit, Session
from hil.model import BmcAccess

CHASSIS = 0x00
GET_STATUS, CONTROL, IDENTIFY = 0x01, 0x02, 0x04
GET_DEVICE_ID, GET_SYSTEM_GUID = 0x01, 0x37
DIRECTIVES = {"off": 0, "on": 1, "soft": 5}
WRONG_STATE = 0xD5
ATTEMPT_TIMEOUT = 11
# A FRU takes dozens of requests.
IDENTITY_TIMEOUT = 30
# The maker's and the product's id in the example that comes with ipmi_sim.
IPMI_SIM = bytes.fromhex("911200020f")


class Client:
    """Sends commands to one BMC, for one thread at a time.

    Each public call has its own time limit, and raises `Failure`. So may `before_login`.
    """

    def __init__(self, access: BmcAccess, before_login: Callable[[], None]) -> None:
        self._access, self._before_login = access, before_login
        self._account = access.username.encode(), access.password.reveal().encode()
        self._suites = [access.cipher_suite] if access.cipher_suite else list(SUITES)
        self._session: Session | None = None
        self.limit = Limit()

    def power(self) -> str:
        self.limit.allow(ATTEMPT_TIMEOUT)
        return self._power()

    def set_power(self, directive: str) -> None:
        self.limit.allow(ATTEMPT_TIMEOUT)
        wanted = "on" if directive == "on" else "off"
        # To some BMCs the present state is an error, and a soft-off while off is a button press.
        if self._power() == wanted:
            return
        try:
            self.session().ask(CHASSIS, CONTROL, [DIRECTIVES[directive]])
        except Failure as failure:
            if failure.kind != "refused":
                raise
            # A re-sent command is refused if its first copy has done the work.
            if self._power() == wanted:
                return
            # The supplies need a moment after they were switched off, or plugged in.
            if failure.code == WRONG_STATE and wanted == "on":
                raise Failure("busy", failure.detail) from None
            raise

    def set_locator(self, lit: bool) -> bool:
        self.limit.allow(ATTEMPT_TIMEOUT)
        # The second byte, "stay on", is optional. Without it the light lasts 255 s at most.
        forms = ([0, 1], [255]) if lit else ([0, 0], [0])
        return any(self._ask_optional(CHASSIS, IDENTIFY, form) is not None for form in forms)

    def identity(self) -> dict[str, Any]:
        self.limit.allow(ATTEMPT_TIMEOUT)
        device = self._at_least(11, APPLICATION, GET_DEVICE_ID)
        guid = self._ask_optional(APPLICATION, GET_SYSTEM_GUID) or b""
        self.limit.allow(IDENTITY_TIMEOUT)
        try:
            fru = read_fru(self.session().ask)
        except Failure as failure:
            # A FRU that is busy for a moment must not make this look like another server.
            if failure.kind != "busy" or self._access.serial or not self._access.uuid:
                raise
            fru = {}
        return {
            # In SMBIOS byte order, as dmidecode and ipmitool show it.
            "uuid": str(uuid.UUID(bytes_le=guid)) if len(guid) == 16 else None,
            "serial": fru.get("product serial") or fru.get("chassis serial"),
            "firmware": f"{device[2] & 0x7F}.{device[3]:02x}",
            "fru": fru,
            "virtual": _emulator(device),
        }

    def may_switch(self) -> bool:
        self.power()
        return self.session().privlevel >= OPERATOR

    def session(self) -> Session:
        self._session = self._session or self._log_in()
        return self._session

    def log_out(self) -> None:
        ending, self._session = self._session, None
        if ending:
            ending.logout()

    def _power(self) -> str:
        return "on" if self._at_least(1, CHASSIS, GET_STATUS)[0] & 1 else "off"

    def _at_least(self, length: int, netfn: int, command: int) -> bytes:
        if len(answer := self.session().ask(netfn, command)) < length:
            raise Failure("broken", f"its answer has {len(answer)} bytes, and needs {length}")
        return answer

    def _ask_optional(self, netfn: int, command: int, data: Sequence[int] = ()) -> bytes | None:
        session = self.session()
        try:
            return session.ask(netfn, command, data)
        except Failure as failure:
            if failure.kind not in ("refused", "privilege"):
                raise
            return None

    def _log_in(self) -> Session:
        self._before_login()
        place, kinds = locate(self._access), []
        for suite in self._suites:
            try:
                opened = Session(place.host, place.port, *self._account, suite, self.limit)
            except Failure as failure:
                # Some BMCs refuse a cipher suite by silence.
                if failure.kind not in ("cipher", "unanswered-cipher"):
                    raise
                kinds.append(failure.kind)
            else:
                self._suites = [suite]
                return opened
        kind = "unanswered-cipher" if "unanswered-cipher" in kinds else "cipher"
        raise Failure(kind, " or ".join(map(str, self._suites)))


def _emulator(device: bytes) -> str | None:
    if not any(device[5:11]):
        return "it names no maker and has no sensors, log or chassis, like VirtualBMC"
    return "it has the ids of OpenIPMI's simulator" if device[6:11] == IPMI_SIM else None
