"""Inside a new lab: write its settings, start its services, then answer the commands outside."""

import contextlib
import json
import os
import pickle
import socket
import socketserver
import threading
import traceback
from pathlib import Path
from typing import NoReturn

from hil.errors import HilError, InputError
from hil.lab import clients, faults, fixes
from hil.lab.context import Context
from hil.lab.instance import CONTROL_SOCKET, ORDER_FILE
from hil.lab.paths import ETC, LAB
from hil.lab.plan import Plan, make_plan, render
from hil.lab.process import OWNER_GONE
from hil.lab.supervisor import Supervisor


def main(directory: Path) -> NoReturn:
    """Bring the lab up and serve its control socket, telling the command outside how it goes."""
    owner = socket.socket(fileno=os.dup(0))

    def tell(**message: str) -> None:
        with contextlib.suppress(OSError):
            owner.sendall(json.dumps(message).encode() + b"\n")

    def progress(line: str) -> None:
        tell(progress=line)

    threading.Thread(target=_follow, args=(owner,), daemon=True).start()
    try:
        options, venvs, image, debian = pickle.loads((LAB / ORDER_FILE).read_bytes())
        plan = make_plan(options)
        context = Context(directory, options, plan.endpoints, venvs, image, progress, debian)
        supervisor = Supervisor(plan, context, _fault_environment(context))
        _write_files(plan, context)
        supervisor.boot()
        clients.write_settings(plan, context)
        server = _control_server(supervisor)
        tell(ready="")
        server.serve_forever(poll_interval=3600)
    except HilError as error:
        tell(error=str(error))
    except Exception:
        tell(error=traceback.format_exc())
    # Threads may still be waiting for services that will never be ready.
    os._exit(1)


def _follow(owner: socket.socket) -> None:
    """End the lab if its owner goes without detaching. Process 1 then tidies up."""
    with contextlib.suppress(OSError):
        if owner.recv(1):
            return
    os._exit(OWNER_GONE)


def _fault_environment(context: Context) -> dict[str, str]:
    if not context.options.switchable_faults:
        return {}
    return faults.environment(context.directory / "faults")


def _write_files(plan: Plan, context: Context) -> None:
    for folder in ("venvs", "sources", "tmp"):
        (LAB / folder).mkdir()
    for name, venv in context.venvs.items():
        (LAB / "venvs" / name).symlink_to(venv)
    for service, checkout in context.options.sources.items():
        (LAB / "sources" / service).symlink_to(Path(checkout, service))
    for package in fixes.patched_packages(
        context.options.fixes, context.venvs["core"], context.progress
    ):
        (LAB / "sources" / package.name).symlink_to(package)
    for path, text in plan.files.items():
        context.write(path, text)
    for name, sections in plan.settings.items():
        context.write(ETC / f"{name}.conf", render(sections))


def _control_server(supervisor: Supervisor) -> socketserver.BaseServer:
    actions = {"start": supervisor.start, "stop": supervisor.stop}

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            request = json.loads(self.rfile.readline())
            reply: dict[str, object]
            try:
                if action := actions.get(request["action"]):
                    action(request["service"])
                reply = {"services": supervisor.states()}
            except HilError as error:
                reply = {"error": str(error), "input": isinstance(error, InputError)}
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    return socketserver.ThreadingUnixStreamServer(str(LAB / CONTROL_SOCKET), Handler)
