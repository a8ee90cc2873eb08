"""Telling a lab's process 1 from a later process that has the same id."""

from pathlib import Path

PID_FILE = "init.pid"


def start_time(pid: int | str) -> str | None:
    """When a live process started. With its id, that tells it from any later one."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if state == "Z" else fields[18]
