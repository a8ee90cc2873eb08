"""The logs of a lab's services."""

import re

from hil.lab.paths import LAB

TAIL_LINES = 15
# The indented and empty lines of a traceback, bare or logged. They would crowd out the cause.
STACK_FRAME = re.compile(r"([\d :.-]+ ERROR \S+ )?(  |$)")


def log_tail(name: str) -> str:
    """The end of a service's log, for the message that says why it failed."""
    text = (LAB / f"log/{name}.log").read_text(errors="replace")
    lines = [line for line in text.splitlines() if not STACK_FRAME.match(line)]
    return "\n".join(f"    {line[:300]}" for line in lines[-TAIL_LINES:]) or "    (it is empty)"
