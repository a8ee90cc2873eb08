"""Run a command in a lab's namespaces: enter.py PID COMMAND...

Unlike nsenter, this passes signals on and lets the command clean up after Ctrl-C, and the command
does not outlive it.
"""

import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

NAMESPACES = ("ipc", "uts", "net", "pid", "mnt")
FORWARDED = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
PR_SET_PDEATHSIG = 1
SI_KERNEL = 0x80

libc = ctypes.CDLL(None, use_errno=True)


def main() -> int:
    pid, *command = sys.argv[1:]
    try:
        _join(pid)
    except OSError as error:
        print(f"mac-update: cannot enter the lab: {error}", file=sys.stderr)
        return 1
    watched = {*FORWARDED, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    if not (child := os.fork()):
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _become(command)
    while True:
        received = signal.sigwaitinfo(watched)
        # What comes from the terminal has reached the child already.
        if received.si_signo in FORWARDED and received.si_code != SI_KERNEL:
            os.kill(child, received.si_signo)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _join(pid: str) -> None:
    folder = Path.cwd()
    root = os.open(f"/proc/{pid}/root", os.O_RDONLY)
    for handle in [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in NAMESPACES]:
        if libc.setns(handle, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    # Joining a mount namespace leaves any chroot that the lab was started in.
    os.fchdir(root)
    os.chroot(".")
    os.chdir(folder)


def _become(command: list[str]) -> NoReturn:
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # Python ignores these, and programs would inherit that.
    for signum in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signum, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"mac-update: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    sys.exit(main())
