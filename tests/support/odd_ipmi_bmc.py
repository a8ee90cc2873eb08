"""pyghmi's BMC with one habit that real ones are reported to have: odd_ipmi_bmc.py PORT HABIT."""

import hashlib
import hmac
import sys
import types

from pyghmi.ipmi import bmc
from pyghmi.ipmi.private import constants, serversession

PORT, HABIT = int(sys.argv[1]), sys.argv[2]
WRONG_STATE, BUSY, NOT_PERMITTED = 0xD5, 0xC0, 0xD4
USER, ROLE_REFUSED, UNKNOWN_NAME, NO_SUCH_SUITE = 2, 0x09, 0x0D, 0x11


class Session(serversession.ServerSession):
    opened, lost = 0, False

    def create_open_session_response(self, request):
        accepted = super().create_open_session_response(request)
        Session.opened += 1
        self.mute = HABIT == "silent-at-suite-17" and request[12] != 1
        if HABIT == "first-session-fails" and Session.opened == 1:
            return bytearray([request[0], 0x01, 0, 0]) + request[4:8]
        return accepted

    def send_payload(self, *arguments, **options):
        if not self.mute:
            super().send_payload(*arguments, **options)

    def _got_rakp1(self, data):
        if HABIT == "counts-logins":
            print("login", flush=True)
        if HABIT == "names-unknown-users" or (HABIT == "operator-by-name" and data[24] & 7 > 3):
            status = UNKNOWN_NAME
        elif HABIT == "user-role-at-login" and data[24] & 7 > USER:
            status = ROLE_REFUSED
        else:
            return super()._got_rakp1(data)
        refusal = bytearray([data[0], status, 0, 0]) + self.clientsessionid
        return self.send_payload(refusal, constants.payload_types["rakp2"], retry=False)

    def handle_client_request(self, request):
        if HABIT == "user-role-afterwards":
            self.maxpriv = self.clientpriv = USER
        if HABIT == "loses-a-request" and request["netfn"] == 0 and not Session.lost:
            Session.lost = True
        else:
            super().handle_client_request(request)


class Suite17Session(serversession.ServerSession):
    """SHA-256 in place of SHA-1, as newer BMCs demand. pyghmi's BMC has only SHA-1."""

    def create_open_session_response(self, request):
        accepted = super().create_open_session_response(request)
        if request[12] != 3:
            return bytearray([request[0], NO_SUCH_SUITE, 0, 0]) + request[4:8]
        accepted[16], accepted[24], self.currhashlen = 3, 4, 16
        return accepted

    def send_payload(self, payload, payload_type, **options):
        if payload_type == constants.payload_types["rakp4"]:
            proven = bytes(self.Rm + self.managedsessionid + self.uuiddata)
            payload = payload[:8] + hmac.digest(self.sik, proven, "sha256")[:16]
        super().send_payload(payload, payload_type, **options)


class Bmc(bmc.Bmc):
    on = False

    def get_power_state(self):
        return int(self.on)

    def handle_raw_request(self, request, session):
        if HABIT == "busy-fru" and request["netfn"] == 0x0A:
            session.send_ipmi_response(code=BUSY)
        elif HABIT == "timed-light" and (request["netfn"], request["command"]) == (0, 4):
            print(bytes(request["data"]).hex(), flush=True)
            session.send_ipmi_response(code=0xC7 if len(request["data"]) > 1 else 0)
        else:
            super().handle_raw_request(request, session)

    def control_chassis(self, request, session):
        directive, code = request["data"][0], 0
        print(directive, flush=True)
        if HABIT == "read-only-user":
            code = NOT_PERMITTED
        elif HABIT == "always-busy":
            code = BUSY
        elif directive > 1 or directive == self.on or HABIT == "supplies-not-ready":
            code = WRONG_STATE
        else:
            self.on = bool(directive)
            code = WRONG_STATE if HABIT == "obeys-and-refuses" else 0
        session.send_ipmi_response(code=code)


serversession.ServerSession = Session
if HABIT == "suite-17-only":
    serversession.ServerSession = Suite17Session
    serversession.hashlib = types.SimpleNamespace(sha1=hashlib.sha256)
server = Bmc({"admin": "planted-password"}, port=PORT, address="127.0.0.1")
if HABIT == "version-1.5":
    server.authcap = bytes([0, 1, 0b100, 0b100, 0, 0, 0, 0, 0])
print("listening", flush=True)
server.listen()
