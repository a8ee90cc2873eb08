"""How process 1 of a lab is known from outside, and asked to clean up from inside."""

from pathlib import Path

PID_FILE = "init.pid"
# The exit status with which the supervisor asks process 1 to remove the lab's folder.
OWNER_GONE = 75


def start_time(pid: int | str) -> str | None:
    """When a live process started. With its id, that tells it from any later one."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if state == "Z" else fields[18]
