"""A server's numbers in its FRU, by the Platform Management FRU Information Storage Definition.

pyghmi's reader loses the whole FRU to one damaged area, drops the zeros of BCD, and asks for more
bytes at once than some BMCs send.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence

from hil.drivers.ipmi.session import Failure

STORAGE, GET_SIZE, READ = 0x0A, 0x10, 0x11
FIRST_CHUNK = 32
# Completion codes by which BMCs ask for a shorter read.
TOO_LONG = (0xC7, 0xC8, 0xC9, 0xCA)
DEVICE_BUSY = 0x81
END_OF_FIELDS = 0xC1
# For each area: its place in the header, where its fields begin, and their order.
AREAS = {
    "chassis": (2, 3, ("part", "serial")),
    "board": (3, 6, ("maker", "model", "serial")),
    "product": (4, 3, ("maker", "model", "part", "version", "serial")),
}
# SMBIOS's chassis types whose number several servers share: multi-system, blade and its enclosure.
SHARED_CHASSIS = (0x19, 0x1C, 0x1D)

Ask = Callable[[int, int, Sequence[int]], bytes]


def read_fru(ask: Ask) -> dict[str, str]:
    """Read the FRU's fields, such as "board serial". A blank or missing chip has none."""
    try:
        return parse(_Chip(ask).read)
    except Failure as failure:
        if failure.kind not in ("refused", "privilege"):
            raise
        return {}


def parse(read: Callable[[int, int], bytes]) -> dict[str, str]:
    """Parse what `read(offset, count)` gives. Checksums are ignored: makers get them wrong."""
    header = read(0, 8)
    if len(header) < 8 or header[0] & 0x0F != 1:
        return {}
    found: dict[str, str] = {}
    for area, (place, first_field, names) in AREAS.items():
        start = 8 * header[place]
        head = read(start, 8) if start else b""
        if len(head) < 8 or head[0] & 0x0F != 1:
            continue
        if area == "chassis" and head[2] in SHARED_CHASSIS:
            continue
        # No more is read than the wanted fields can fill: some BMCs take long over each request.
        length = min(8 * head[1], first_field + 64 * len(names) + 1) // 2 * 2
        fields = _fields((head + read(start + 8, length - 8))[first_field:])
        found |= {f"{area} {name}": text for name, text in zip(names, fields, strict=False) if text}
    return found


def _fields(data: bytes) -> Iterator[str]:
    rest = iter(data)
    for mark in rest:
        value = bytes(itertools.islice(rest, mark & 0x3F))
        if mark == END_OF_FIELDS or len(value) < mark & 0x3F:
            return
        yield _decode(mark >> 6, value).strip()


def _decode(encoding: int, value: bytes) -> str:
    if encoding == 0:  # binary, shown as ipmitool shows it
        return value.hex()
    if encoding == 1:  # BCD plus
        return value.hex().translate(str.maketrans("abcdef", " -.:,_"))
    if encoding == 2:  # six bits for a character
        bits = int.from_bytes(value, "little")
        return "".join(chr(32 + (bits >> at & 63)) for at in range(0, 8 * len(value) - 5, 6))
    # A serial number is Latin-1 in any language. What follows a NUL is left over from an older one.
    return value.partition(b"\0")[0].rstrip(b"\xff").decode("latin-1")


class _Chip:
    def __init__(self, ask: Ask) -> None:
        self._ask, self._chunk = ask, FIRST_CHUNK
        info = ask(STORAGE, GET_SIZE, [0]).ljust(3, b"\0")
        self._size = int.from_bytes(info[:2], "little")
        self._unit = 2 if info[2] & 1 else 1  # some chips are addressed in words

    def read(self, offset: int, count: int) -> bytes:
        """Read that many bytes, or fewer where the chip ends or refuses."""
        data, end = b"", min(offset + count, self._size)
        while (at := offset + len(data)) < end and (part := self._part(at, end - at)):
            data += part
        return data[:count]

    def _part(self, offset: int, count: int) -> bytes:
        place = (offset // self._unit).to_bytes(2, "little")
        while units := min(count, self._chunk) // self._unit:
            try:
                return self._ask(STORAGE, READ, [0, *place, units])[1:]
            except Failure as failure:
                if failure.code == DEVICE_BUSY:
                    raise Failure("busy", "its FRU is in use") from None
                if failure.kind != "refused":
                    raise
                if failure.code not in TOO_LONG or units == 1:
                    break
                self._chunk = min(count, self._chunk) // 2
        return b""
