"""Bring a lab up, from the host."""

import contextlib
import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from hil.clock import CLOCK
from hil.errors import HilError, InputError
from hil.lab import cache, faults, fixes, image, preflight
from hil.lab.image import debian
from hil.lab.instance import DOWN_TIMEOUT, ORDER_FILE, Lab, known_labs
from hil.lab.options import LabOptions
from hil.lab.paths import LAB, SYSTEM_PATH
from hil.lab.plan import make_plan
from hil.lab.venvs import ensure_venv

AnyLab = TypeVar("AnyLab", bound=Lab)
Progress = Callable[[str], None]


def up(lab: Lab, options: LabOptions, progress: Progress) -> None:
    """Start a lab that stays until it is taken down."""
    with _start(lab, options, progress)[1] as lifeline:
        lifeline.sendall(b"detach")


@contextlib.contextmanager
def running(lab: AnyLab, options: LabOptions, progress: Progress) -> Iterator[AnyLab]:
    """A lab that ends with the block, or with this process if that is killed."""
    process, lifeline = _start(lab, options, progress)
    with lifeline:
        try:
            yield lab
        finally:
            lab.down()
            process.wait(DOWN_TIMEOUT)


def _start(
    lab: Lab, options: LabOptions, progress: Progress
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    order = _prepare(lab, options, progress)
    ours, theirs = socket.socketpair()
    with contextlib.ExitStack() as undo:
        undo.enter_context(ours)
        lock = _lock_folder(lab)
        undo.callback(os.close, lock)
        undo.callback(shutil.rmtree, lab.directory, ignore_errors=True)
        with theirs:
            (lab.directory / ORDER_FILE).write_bytes(order)
            _select_fault(lab, options)
            process = _spawn(lab, lock, theirs)
        undo.callback(_end, lab, process)
        _await_ready(lab, ours, progress)
        undo.pop_all()
    # The lab holds its own lock from here on.
    os.close(lock)
    return process, ours


def _prepare(lab: Lab, options: LabOptions, progress: Progress) -> bytes:
    """Check the machine and fill the cache, while the network is still in reach."""
    plan = make_plan(options)
    preflight.check_privileges()
    preflight.check_tools(plan.tools)
    preflight.check_cache(cache.cache_root())
    preflight.check_kernel(options.kvm)
    if lab.pid:
        raise _in_use(lab)
    venvs = {name: ensure_venv(options.release, name, progress) for name in plan.venvs}
    fixes.patched_packages(options.fixes, venvs["core"], progress)
    images = cache.cache_folder("images")
    guest = image.build(images) if plan.needs_image else None
    server = debian.build(images, progress) if options.rack.guest == "debian" else None
    return pickle.dumps((options, venvs, guest, server))


def _lock_folder(lab: Lab) -> int:
    # A lab whose process 1 was killed could not remove its own folder.
    for other in known_labs():
        other.sweep()
    for _ in CLOCK.attempts(2):
        if (lock := lab.lock()) is not None:
            # Daemons that drop their privileges must get in; the folder above keeps users out.
            lab.directory.chmod(0o755)
            return lock
    raise _in_use(lab)


def _in_use(lab: Lab) -> InputError:
    return InputError(f"lab {lab.name} is already running; take it down, or choose another --name")


def _select_fault(lab: Lab, options: LabOptions) -> None:
    if options.switchable_faults:
        (lab.directory / "faults").mkdir()
        faults.select(lab.directory / "faults", options.fault)


def _spawn(lab: Lab, lock: int, lifeline: socket.socket) -> subprocess.Popen[bytes]:
    (lab.directory / "log").mkdir()
    environment = {
        "PATH": SYSTEM_PATH,
        "LANG": "C.UTF-8",
        "HOME": str(LAB),
        "TMPDIR": str(LAB / "tmp"),
        "XDG_CACHE_HOME": str(cache.cache_root().parent),
    }
    with (lab.directory / "log/init.log").open("wb") as log:
        return subprocess.Popen(
            [*preflight.UNSHARE, sys.executable, "-m", "hil.lab.init", str(lab.directory)],
            cwd="/",
            env=environment,
            stdin=lifeline.fileno(),
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
        )


def _await_ready(lab: Lab, lifeline: socket.socket, progress: Progress) -> None:
    lifeline.settimeout(cache.BUILD_TIMEOUT)
    message = {}
    with contextlib.suppress(OSError), lifeline.makefile("rb") as lines:
        for line in lines:
            if "progress" not in (message := json.loads(line)):
                break
            progress(message["progress"])
    if "ready" in message:
        return
    logs = lab.keep_logs()
    cause = message.get("error") or _ending(logs / "init.log")
    raise HilError(f"the lab did not start: {cause}\nIts logs are in {logs}")


def _ending(log: Path) -> str:
    text = log.read_text(errors="replace").strip() if log.exists() else ""
    return text[-2000:] or "it was killed or taken down"


def _end(lab: Lab, process: subprocess.Popen[bytes]) -> None:
    # unshare takes process 1 with it, even one too young to have written its id.
    process.kill()
    process.wait(DOWN_TIMEOUT)
    CLOCK.wait_for(f"lab {lab.name} to end", lambda: not lab.pid, DOWN_TIMEOUT, 0.05)
