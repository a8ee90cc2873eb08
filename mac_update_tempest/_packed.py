"""Binary evidence as text. Tempest prints any other kind of attachment as `<memory at 0x...>`."""

import base64
import gzip
import zlib

SUBTYPE = "x-gzip-base64"
LARGEST = 100_000_000
_GZIP = zlib.MAX_WBITS | 16


def pack(data: bytes) -> bytes:
    title = f"{len(data)} bytes of binary data. To get them back: base64 -di | gunzip\n"
    return title.encode() + base64.encodebytes(gzip.compress(data, mtime=0))


def unpack(text: bytes) -> bytes | None:
    """None if it is damaged, or would grow beyond `LARGEST`."""
    expander = zlib.decompressobj(_GZIP)
    try:
        data = expander.decompress(base64.decodebytes(text.partition(b"\n")[2]), LARGEST)
    except (ValueError, zlib.error):
        return None
    return data if expander.eof else None
