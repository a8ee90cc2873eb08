"""References to secrets. The value is fetched when needed and is never part of the object."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hil.errors import InputError

COMMAND_TIMEOUT = 20
# Replacing anything shorter in our own sentences would reveal the secret by the gaps.
SHORTEST_REDACTED = 6

_SECRET_NAME = re.compile("(password|passcode|secret|token)$", re.IGNORECASE)
_revealed: set[str] = set()


@dataclass(frozen=True)
class Secret:
    """Where a secret is kept: an environment variable, a file or a command's output."""

    env: str | None = None
    file: Path | None = None
    command: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.env:
            return f"environment variable {self.env}"
        return f"file {self.file}" if self.file else f"command {self.command[0]}"

    def reveal(self) -> str:
        try:
            # Editors add a byte order mark and a line ending; neither belongs to the secret.
            value = self._fetch().decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InputError(f"the secret in {self} is not UTF-8 text") from None
        except OSError as error:
            raise InputError(f"cannot read the secret in {self}: {error.strerror}") from None
        if not value:
            raise InputError(f"the secret in {self} is empty or not set")
        return mask(value)

    def _fetch(self) -> bytes:
        if self.env:
            return os.environb.get(os.fsencode(self.env), b"")
        if self.file:
            return self.file.read_bytes()
        import subprocess  # Late, because every command imports this module.

        try:
            done = subprocess.run(
                self.command, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"{self} gave no secret within {COMMAND_TIMEOUT} s") from None
        if done.returncode:
            # Its output is left out: it may hold the secret.
            raise InputError(f"{self} gave no secret: it exited with status {done.returncode}")
        return done.stdout


def mask(value: str) -> str:
    """Have `redact` blank out this value from now on, and return it."""
    _revealed.add(value)
    return value


def mask_by_name(values: Mapping[str, object]) -> None:
    """Mask each value whose name says that it is a secret, such as OS_PASSWORD."""
    for name, value in values.items():
        if value and _SECRET_NAME.search(name):
            mask(str(value))


def redact(text: str, foreign: bool = False) -> str:
    """Blank out the secrets known so far. `foreign` text is all another program's output."""
    for value in sorted(_revealed, key=len, reverse=True):
        if foreign and len(value) < SHORTEST_REDACTED:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", text)
        elif not foreign and re.fullmatch("[a-z]+", value) and len(value) >= SHORTEST_REDACTED:
            # Our own names are made of ordinary words, as in ironic-bound-port and mac-update.
            text = re.sub(rf"(?<![a-z]-){value}(?![a-z]*-[a-z])", "***", text)
        elif len(value) >= SHORTEST_REDACTED:
            text = text.replace(value, "***")
    return text
