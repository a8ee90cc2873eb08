"""Bytes to text, whichever editor or spreadsheet saved them."""

import math
import re
from pathlib import Path

from hil.errors import InputError

SIZE_LIMIT = 4 * 2**20

# In a short file, one single-byte code page cannot be told from another, so there is only one.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
LINE_END = re.compile("\r?\r?\n|[\r\x85\u2028\u2029]")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive, not a text file",
    b"\xd0\xcf\x11\xe0": "a workbook, not a text file",
    b"\x1f\x8b": "compressed: unpack it first",
}
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def read_text(path: Path | str) -> str:
    """The file's text, with Unix line ends."""
    return decode(read_bytes(path), str(path))


def read_bytes(path: Path | str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            raw = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > SIZE_LIMIT:
        raise InputError(f"{path} is over the limit of {SIZE_LIMIT // 2**20} MiB: split it")
    return raw


def decode(raw: bytes, source: str) -> str:
    for magic, what in _NOT_TEXT.items():
        if raw.startswith(magic):
            raise InputError(f"{source} is {what}")
    text = raw.decode(encoding_of(raw, source))
    # Joined files have a byte order mark in the middle, and DOS tools end a file with Ctrl-Z.
    text = LINE_END.sub("\n", text.replace("\ufeff", "").rstrip("\x1a"))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{source}:{line}: a control character: the file is damaged, or not text")
    # Text copied from a chat or a wiki comes inside a Markdown fence. Line numbers are kept.
    fenced = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def encoding_of(raw: bytes, source: str) -> str:
    import charset_normalizer

    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise InputError(f"{source} is damaged, or not text: save it as UTF-8")
    # The library's own ranking is made for prose: among addresses it takes a UTF-8 "Köln" for
    # Windows-1252. The right reading of these files is the one with the largest share of ASCII.
    return max(matches, key=lambda match: _ascii_share(str(match))).encoding


def _ascii_share(text: str) -> float:
    return len(text.encode("ascii", "ignore").replace(b"\0", b"")) / (len(text) or 1)
