"""Make text from a run fit to publish: no credentials, and no characters that control a reader."""

import re
from typing import Any

from hil.secret import redact

MASK = "***"
_KEY = r"(?:password|passwd|passphrase|secret|token|private_key|admin_?pass|authorization)"
_QUOTED = r"""b?(?:\\"[^"\n]*"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""

# oslo's mask_password knows no headers, URLs or bare tokens, and cuts text out of tracebacks.
# Each pattern keeps its first group and masks the rest of its match. None may run far and then
# fail where it can start again, or masking would take quadratic time.
_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
        rf"""({_KEY}\\?["']?[ \t]*[:=][ \t]*){_QUOTED}""",
        rf"({_KEY}[ \t]*=[ \t]*)[^\s&]+",
        rf"((?:^[ \t]*[\w-]{{0,40}}{_KEY}|-token|authorization):[ \t]*)\S.*",
        rf"(--[\w-]{{0,40}}{_KEY}[ \t]+)\S+",
        # Tempest's SSHTimeout and its SSH client's log line.
        r"(User: \S+ Password: | with password (?=\S+\)))\S+",
        r"(://[^\s/:@]*:)[^\s/]+(?=@)",
        r"()gAAAAA[\w=%-]{40,}",  # a Fernet token
        r"()\b(?-i:eyJ)[\w.-]{20,}",  # a JWS token, or any other JSON in base 64
    )
]
# A console has lines in any form, so there a secret's name and a colon are enough.
_CONSOLE_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"({_KEY}:[ \t]*)\S.*",
        # cloud-init lists the passwords that it made, as user:password.
        r"('random' passwords\n+)\S+:\S.*(?:\n\S+:\S.*)*",
        r"()\$(?:[156y]|2[aby])\$[\w./$=]{16,}",  # a crypt hash
    )
]
# Colours and cursor movements, which could also cut a secret's name in two.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][0-~]|[0-~])|\x00")
_LONGEST_CONSOLE = 1_000_000
_SECRET_KEY = re.compile(_KEY + "$", re.IGNORECASE)
# Terminal escapes, text direction overrides, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def text(value: str) -> str:
    value = redact(value).replace("\r\n", "\n")
    for pattern in _CREDENTIALS:
        value = pattern.sub(rf"\g<1>{MASK}", value)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], value)


def console(output: bytes) -> str:
    """A serial console as plain text. Of a very long one the end is kept."""
    lines = re.sub(r"\r+\n?", "\n", _ESCAPES.sub("", output.decode("utf-8", "replace")))
    lines = text(lines)
    for pattern in _CONSOLE_CREDENTIALS:
        lines = pattern.sub(rf"\g<1>{MASK}", lines)
    if (excess := len(lines) - _LONGEST_CONSOLE) > 0:
        return f"[{excess} characters left out]\n{lines[excess:]}"
    return lines


def data(value: Any) -> Any:
    """Scrub every string of a JSON value, and mask whatever is stored under a secret's name."""
    if isinstance(value, dict):
        return {
            text(key): MASK if item and _SECRET_KEY.search(key) else data(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [data(item) for item in value]
    return text(value) if isinstance(value, str) else value
