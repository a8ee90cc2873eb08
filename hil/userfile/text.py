"""Bytes to text, whichever editor or spreadsheet saved them."""

import re
from pathlib import Path

from hil.errors import InputError

SIZE_LIMIT = 4 * 2**20

# In a short file, one single-byte code page cannot be told from another, so there is only one.
_ENCODINGS = ("utf-8", "windows-1252")
_WITH_BYTE_ORDER_MARK = ("utf-16le", "utf-16be", "utf-32le", "utf-32be")
LINE_END = re.compile("\r?\r?\n|[\r\x85\u2028\u2029]")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive, not a text file",
    b"\xd0\xcf\x11\xe0": "a workbook, not a text file",
    b"\x1f\x8b": "compressed: unpack it first",
}
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def read_text(path: Path | str) -> str:
    """Return the file's text, with Unix line ends."""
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
    """Return the text with Unix line ends, or refuse bytes that are no text."""
    for magic, what in _NOT_TEXT.items():
        if raw.startswith(magic):
            raise InputError(f"{source} is {what}")
    text, _ = text_and_encoding(raw, source)
    # Joined files have a byte order mark in the middle, and DOS tools end a file with Ctrl-Z.
    text = LINE_END.sub("\n", text.replace("\ufeff", "").rstrip("\x1a"))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(
            f"{source}:{line}: a control character: remove it, or save the file as UTF-8"
        )
    # Text copied from a chat or a wiki comes inside a Markdown fence. Line numbers are kept.
    fenced = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def text_and_encoding(raw: bytes, source: str) -> tuple[str, str]:
    """Decode as the byte order mark says, or else as UTF-8, or else as Windows-1252."""
    # Tempest loads this module to list any test, and Beautiful Soup is slow to import.
    from bs4 import UnicodeDammit

    found = UnicodeDammit(raw or b"\n", user_encodings=_ENCODINGS)
    encoding = found.original_encoding or ""
    if (
        encoding not in (*_ENCODINGS, *_WITH_BYTE_ORDER_MARK)
        or found.contains_replacement_characters
    ):
        raise InputError(f"{source} is damaged, or not text: save it as UTF-8")
    return found.unicode_markup or "", encoding
