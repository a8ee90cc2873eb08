"""Bytes to text, whichever editor or spreadsheet saved them."""

import codecs
import re
from pathlib import Path

from hil.errors import InputError

SIZE_LIMIT = 4 * 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive: save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook: save the sheet as CSV",
    b"\x1f\x8b": "compressed: unpack it first",
}
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def read_text(path: Path | str) -> str:
    """The file's text, with Unix line ends."""
    try:
        with Path(path).open("rb") as file:
            raw = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > SIZE_LIMIT:
        raise InputError(f"{path} is over the limit of {SIZE_LIMIT // 2**20} MiB: split it")
    return decode(raw, str(path))


def decode(raw: bytes, source: str) -> str:
    for magic, what in _NOT_TEXT.items():
        if raw.startswith(magic):
            raise InputError(f"{source} is {what}")
    encoding = _encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{source}:{line}: not {encoding} text: save it as UTF-8") from None
    # Joined files have a byte order mark in the middle, and DOS tools end a file with Ctrl-Z.
    text = re.sub("\r?\r?\n|[\r\x85\u2028\u2029]", "\n", text.replace("\ufeff", "").rstrip("\x1a"))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{source}:{line}: a control character: the file is damaged, or not text")
    # Text copied from a chat or a wiki comes inside a Markdown fence. Line numbers are kept.
    fenced = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def _encoding(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    if raw[1:4:2] == b"\0\0":
        return "utf-16-le"
    if raw[0:3:2] == b"\0\0":
        return "utf-16-be"
    # One valid UTF-8 sequence shows that any invalid byte is damage, not a Windows code page.
    return "cp1252" if raw.decode("utf-8", "ignore").isascii() else "utf-8"
