"""OpenIPMI's simulator on loopback: a BMC that shares no code with pyghmi."""

import contextlib
import dataclasses
import os
import socket
import subprocess
import tty
from pathlib import Path

from support.rack import PATIENCE, daemon

from hil.clock import CLOCK
from hil.drivers import open_bmc
from hil.model import BmcAccess
from hil.secret import Secret

PASSWORD = "planted-password"
GUID = "10325476980a1c4e8f00112233445566"
ROLES = ("admin", "operator")
# The simulator runs this for the chassis, with words such as "get power" or "set power 1".
CHASSIS = """#!/bin/sh
cd "$(dirname "$0")"
case "$1 $2" in
"get power") echo "power:$(cat power)"; exit ;;
"set power") echo "$3" >power ;;
"set shutdown") echo 0 >power ;;
esac
echo "$*" >>commands
"""


def text(value):
    return bytes([0xC0 | len(value)]) + value.encode("latin-1")


def area(start, *fields):
    """Text is made a field. Bytes are one already, with their type and length."""
    data = bytearray(start)
    data += b"".join(text(each) if isinstance(each, str) else each for each in fields) + b"\xc1"
    data += bytes(-(len(data) + 1) % 8)
    data[1] = (len(data) + 1) // 8
    return bytes(data) + bytes([-sum(data) % 256])


def fru(product="PR0001", chassis="CH0001", board="BO0001", chassis_type=0x17, language=0):
    """A FRU with these serial numbers. None leaves the area out."""
    areas = [
        chassis and area([1, 0, chassis_type], "C-PART", chassis),
        board and area([1, 0, language, 0, 0, 0], "Acme Boards", "X1", board, "B-PART", ""),
        product and area([1, 0, language], "Acme", "Rack 100", "P-PART", "v1", product, "", ""),
    ]
    header, body = bytearray([1, 0]), b""
    for each in areas:
        header.append(1 + len(body) // 8 if each else 0)
        body += each or b""
    header += bytes(2)
    return bytes(header) + bytes([-sum(header) % 256]) + body


@dataclasses.dataclass
class Simulator:
    folder: Path
    port: int
    serial_port: int  # the server's end
    stack: contextlib.ExitStack
    process: subprocess.Popen | None = None

    def access(self, username="operator", **changes):
        password = Secret(file=self.folder / "password")
        access = BmcAccess("ipmi", "127.0.0.1", username, password, self.port)
        return dataclasses.replace(access, **changes)

    def bmc(self, **changes):
        return self.stack.enter_context(contextlib.closing(open_bmc(self.access(**changes))))

    def ipmitool(self, *words):
        login = ["-H", "127.0.0.1", "-p", str(self.port), "-U", "admin", "-f", "password"]
        argv = ["ipmitool", "-I", "lanplus", "-C", "3", *login, *words]
        done = subprocess.run(argv, cwd=self.folder, capture_output=True, timeout=PATIENCE)
        return done.stdout.decode("latin-1")

    def fields(self, *words):
        lines = (line.partition(":") for line in self.ipmitool(*words).splitlines())
        return {name.strip(): value.strip() for name, _, value in lines}

    def commands(self):
        return (self.folder / "commands").read_text().splitlines()

    def print(self, printed):
        os.write(self.serial_port, printed)

    def start(self):
        argv = ["ipmi_sim", "-c", "lan.conf", "-f", "commands.emu", "-s", ".", "-n"]
        running = daemon(argv, cwd=self.folder, stdin=subprocess.DEVNULL)
        self.process = self.stack.enter_context(running)
        listening = f"0100007F:{self.port:04X} 00000000:0000"
        sockets = Path("/proc/thread-self/net/udp")
        CLOCK.wait_for("ipmi_sim", lambda: listening in sockets.read_text(), PATIENCE, 0.02)

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def simulator(folder, image=None, size=1024, maker="0x0002a2", console=True):
    """The server is off. The accounts are named after their roles, which are not enforced."""
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with contextlib.ExitStack() as stack:
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        for end in (ours, theirs):
            stack.callback(os.close, end)
        lan = [
            'name "bmc"',
            "set_working_mc 0x20",
            "startlan 1",
            f"addr 127.0.0.1 {port}",
            "priv_limit admin",
            *(f"allowed_auths_{role} md5" for role in ("callback", "user", *ROLES)),
            f"guid {GUID}",
            "endlan",
            'chassis_control "./chassis"',
            *([f'sol "{os.ttyname(theirs)}" 115200'] if console else []),
            *(f'user {n} true "{r}" "{PASSWORD}" {r} 10 md5' for n, r in enumerate(ROLES, 2)),
        ]
        data = " ".join(map(hex, fru() if image is None else image))
        emulation = [
            "mc_setbmc 0x20",
            f"mc_add 0x20 0 no-device-sdrs 0x23 9 0x18 0x9f {maker} 0xf02",
            f"mc_set_guid 0x20 {GUID}",
            *([f"mc_add_fru_data 0x20 0 {size} data {data}"] if data else []),
            "mc_enable 0x20",
        ]
        files = {"chassis": CHASSIS, "power": "0", "commands": "", "password": PASSWORD}
        files |= {"lan.conf": "\n".join([*lan, ""]), "commands.emu": "\n".join([*emulation, ""])}
        for name, content in files.items():
            (folder / name).write_text(content)
        (folder / "chassis").chmod(0o700)
        running = Simulator(folder, port, ours, stack)
        running.start()
        yield running
