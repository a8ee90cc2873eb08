"""What the tests put into a subunit stream, for reports to read back."""

import base64
import gzip
import zlib
from typing import TypedDict

# A JSON attachment on every test that started:
#   version     FORMAT_VERSION
#   cloud       CloudFacts
#   deviations  [{id, tolerated, seen}]
#   allowed     [{id, seen}], deviations that a model-based test met, tolerated and went past
#   nudges      [{id, seen}], if the test had to help the cloud along, or excuse it something
#   network_interfaces  {enabled, run}, Ironic's, if the test made nodes
#   swaps       [hil.record.SwapRecord.to_json()]
RECORD_DETAIL = "mac-update-record"
FORMAT_VERSION = 1

# The attachment with the serial console of the server that the test's swap was made on.
CONSOLE_DETAIL = "console.txt"

# Tags in a test's id, each followed by a requirement or a feature.
PROVES_TAG = "proves-"
NEEDS_TAG = "needs-"

# How the skip reason of a tolerated deviation begins. The deviation's id and a colon follow.
DEVIATION_SKIP = "known deviation "

# How the exception of a test that could not be set up begins, in its traceback.
SET_UP_FAILED = "SetUpFailed: "


class CloudFacts(TypedDict, total=False):
    """Which cloud was tested. An older record, or a swap's, has only some of these."""

    id: str  # a digest of the endpoint and the region
    endpoint: str | None  # Keystone's, with no login in it
    region: str | None
    release: str  # as `hil.catalog.Tolerance` takes it
    release_source: str | None  # how the release was learnt
    backend: str | None
    strict: bool
    plugin: str | None  # `version.build_version()` of the plugin that ran
    versions: dict[str, str]  # of the cloud's services, as configured
    fault: str | None  # the lab's fault that was on
    fixes: list[str]  # the lab's fixes that were on
    network_interfaces: list[str]  # of Ironic's, those that a test ran with
    untested_network_interfaces: list[str]  # those that are enabled besides


SUBTYPE = "x-gzip-base64"
LARGEST = 100_000_000
_GZIP = zlib.MAX_WBITS | 16


def pack(data: bytes) -> bytes:
    """Turn binary evidence into text. Tempest prints any other kind as `<memory at 0x...>`."""
    title = f"{len(data)} bytes of binary data. To get them back: base64 -di | gunzip\n"
    return title.encode() + base64.encodebytes(gzip.compress(data, mtime=0))


def unpack(text: bytes) -> bytes | None:
    """Undo `pack`. None if the text is damaged, or would grow beyond `LARGEST`."""
    expander = zlib.decompressobj(_GZIP)
    try:
        data = expander.decompress(base64.decodebytes(text.partition(b"\n")[2]), LARGEST)
    except (ValueError, zlib.error):
        return None
    return data if expander.eof else None
