"""A lab as seen from the host: its folder, its state, and the way in."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hil.clock import CLOCK
from hil.errors import HilError, InputError
from hil.files import try_lock
from hil.lab import cache
from hil.lab.paths import SYSTEM_PATH
from hil.lab.process import PID_FILE, start_time

DEFAULT_NAME = "default"
CONTROL_SOCKET = "control.sock"
ENVIRONMENT_FILE = "environment.json"
ORDER_FILE = "order.pickle"
KEPT_FAILURES = 4
DOWN_TIMEOUT = 60
CONTROL_TIMEOUT = 330
# The caller's own cloud and proxies mean nothing inside.
FOREIGN_VARIABLE = re.compile(r"OS_(?!TEST_|DEBUG|.*__|.*_CAPTURE).*|(?i:.*_proxy)")


class Lab:
    """One lab, running or not, by its name."""

    def __init__(self, name: str = DEFAULT_NAME) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
            raise InputError(f"a lab's name has letters, digits, '.', '_' and '-', not {name!r}")
        self.name = name
        self.directory = cache.cache_root() / "labs" / name

    @property
    def pid(self) -> int | None:
        """The host's id of the lab's process 1, while that lives."""
        try:
            pid, started = (self.directory / PID_FILE).read_text().split()
        except (OSError, ValueError):
            return None
        return int(pid) if start_time(pid) == started else None

    def lock(self) -> int | None:
        """Lock the lab's folder, unless it is in use. The lock lasts as long as the descriptor."""
        cache.cache_folder("labs")
        self.directory.mkdir(exist_ok=True)
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as stack:
            folder = os.open(self.directory, os.O_RDONLY)
            stack.callback(os.close, folder)
            # Its last holder may have removed the folder between our opening and locking it.
            if try_lock(folder) and os.path.samestat(os.fstat(folder), self.directory.stat()):
                stack.pop_all()
                return folder
        return None

    def sweep(self) -> bool:
        """Remove the lab's folder, unless it is in use."""
        if (folder := self.lock()) is None:
            return False
        shutil.rmtree(self.directory, ignore_errors=True)
        os.close(folder)
        return True

    def kill(self) -> None:
        if pid := self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def down(self) -> None:
        def gone() -> bool:
            self.kill()
            return self.sweep()

        CLOCK.wait_for(f"lab {self.name} to end", gone, DOWN_TIMEOUT, 0.05)

    def keep_logs(self) -> Path:
        """Copy the logs to where they outlive the lab. Only the last few are kept."""
        failures = cache.cache_folder("failures")
        for old in sorted(failures.iterdir())[:-KEPT_FAILURES]:
            shutil.rmtree(old, ignore_errors=True)
        kept = failures / f"{time.strftime('%Y%m%d-%H%M%S')}-{self.name}"
        with contextlib.suppress(OSError):
            shutil.copytree(self.directory / "log", kept)
        return kept

    def services(self) -> dict[str, dict[str, str]]:
        """Each service's "state" (running, stopped or dead) and, if dead, a "detail"."""
        return self._ask(action="status")

    def deaths(self) -> list[str]:
        return [state["detail"] for state in self.services().values() if "detail" in state]

    def start_service(self, name: str) -> None:
        self._ask(action="start", service=name)

    def stop_service(self, name: str) -> None:
        self._ask(action="stop", service=name)

    def command(self, argv: Sequence[str]) -> list[str]:
        """The command line that runs `argv` inside. Give it `environment()`."""
        enter = Path(__file__).with_name("enter.py")
        return [sys.executable, "-I", str(enter), str(self._ready_pid()), *argv]

    def environment(self) -> dict[str, str]:
        self._ready_pid()
        kept = {k: v for k, v in os.environ.items() if not FOREIGN_VARIABLE.fullmatch(k)}
        path = [str(Path(sys.executable).parent), kept.get("PATH", ""), SYSTEM_PATH]
        own = json.loads((self.directory / ENVIRONMENT_FILE).read_text())
        # Reports name the fault that is on now, which need not be the one that the lab began with.
        with contextlib.suppress(FileNotFoundError):
            own["OS_MAC_UPDATE__FAULT"] = (self.directory / "faults/selected").read_text()
        return {**kept, **own, "PATH": os.pathsep.join(filter(None, path))}

    def _ready_pid(self) -> int:
        if (pid := self.pid) is None:
            flag = "" if self.name == DEFAULT_NAME else f" --name {self.name}"
            raise HilError(f"lab {self.name} is not running; start it: mac-update lab up{flag}")
        if not (self.directory / CONTROL_SOCKET).exists():
            raise HilError(f"lab {self.name} is still starting")
        return pid

    def _ask(self, **request: str) -> Any:
        pid = self._ready_pid()
        try:
            with socket.socket(socket.AF_UNIX) as control:
                control.settimeout(CONTROL_TIMEOUT)
                # The path on the host may be too long for a socket's address.
                control.connect(f"/proc/{pid}/root/run/lab/{CONTROL_SOCKET}")
                control.sendall(json.dumps(request).encode() + b"\n")
                reply = json.loads(control.makefile("rb").readline())
        except (OSError, ValueError) as error:
            raise HilError(f"lab {self.name} does not answer: {error}") from None
        if "error" in reply:
            raise (InputError if reply["input"] else HilError)(reply["error"])
        return reply["services"]


def known_labs() -> list[Lab]:
    """Every lab that has a folder, running or not."""
    return [Lab(folder.name) for folder in sorted(cache.cache_root().glob("labs/*/"))]
