"""Process 1 of a lab. When it ends, the kernel ends all else in the lab and frees its namespaces.

Its standard input is a socket to the command that started it. If that closes before the command
has said "detach", the command has died, and the lab follows.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from hil.lab.process import OWNER_GONE, PID_FILE, start_time


def main() -> int:
    if os.getpid() != 1:
        sys.exit("this must be the first process in new namespaces; use: mac-update lab up")
    directory = Path(sys.argv[1])
    # /proc is still the host's, so this is the id by which the host knows us.
    (directory / PID_FILE).write_text(f"{Path('/proc/self').readlink()} {start_time('self')}")
    os.umask(0o022)
    shutil.copytree(Path(__file__).parent / "files", directory / "files")
    if subprocess.call(["sh", directory / "files/isolate.sh", directory], timeout=60):
        return 1
    # Reaping orphans would steal the exit statuses that the supervisor waits for, so it is a
    # process of its own.
    if not (supervisor := os.fork()):
        from hil.lab import boot

        boot.main(directory)
    while (ended := os.wait())[0] != supervisor:
        pass
    if os.waitstatus_to_exitcode(ended[1]) == OWNER_GONE:
        _remove(directory)
    return 0


def _remove(directory: Path) -> None:
    """Remove the lab's folder, once nothing is left that could write to it."""
    # In a PID namespace this reaches the lab's processes and no others, and spares the caller.
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(-1, signal.SIGKILL)
        while True:
            os.wait()
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main())
