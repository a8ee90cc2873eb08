"""Read subunit v2 streams into one entry for each time that a test ran."""

import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import subunit

from hil.errors import InputError
from mac_update_tempest.certify import suite
from mac_update_tempest.report import scrub

PARSER_ERROR = "subunit.parser"
WORKER_DIED = "process-returncode"
# Tempest's log holds request bodies, and so passwords and tokens. It is never even kept in memory.
UNREAD = re.compile(r"pythonlogging|stdout|stderr|twisted-log")
# The library reads other text a byte at a time, which takes seconds for each megabyte.
LONGEST_PREAMBLE = 100_000
LARGEST_UNZIPPED = 1_000_000_000
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass
class Entry:
    test_id: str
    status: str = "inprogress"
    start: float | None = None
    end: float | None = None
    order: float = 0.0  # the last time seen in the stream when it began
    files: dict[str, bytearray] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)


@dataclass
class Streams:
    """What one or more streams hold."""

    entries: list[Entry] = field(default_factory=list)  # ours, oldest first
    foreign: dict[str, str] = field(default_factory=dict)  # other suites' tests, with their status
    damage: list[str] = field(default_factory=list)
    inputs: list[dict[str, str]] = field(default_factory=list)


def read(paths: Sequence[Path]) -> Streams:
    """Read the files, which may be gzipped. One that is given twice counts once."""
    run = Streams()
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder, not a stream; a swap's bundle follows --swap")
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the results in {path}: {error.strerror}") from None
        digest = hashlib.sha256(content).hexdigest()
        if all(digest != known["sha256"] for known in run.inputs):
            run.inputs.append({"name": scrub.text(path.name), "sha256": digest})
            _parse(_unzipped(content, path), scrub.text(path.name), run)
    # By time, so that naming the files in another order cannot turn a failure into a rerun.
    run.entries.sort(key=lambda entry: entry.order)
    return run


def _unzipped(content: bytes, path: Path) -> bytes:
    if not content.startswith(_GZIP_MAGIC):
        return content
    try:
        with gzip.open(io.BytesIO(content)) as file:
            plain = file.read(LARGEST_UNZIPPED + 1)
    except (EOFError, OSError, zlib.error):
        raise InputError(f"{path} is a gzip file that is cut off or damaged") from None
    if len(plain) > LARGEST_UNZIPPED:
        raise InputError(f"{path} is a gzip file of more than 1 GB; unpack it first")
    return plain


def _parse(content: bytes, name: str, run: Streams) -> None:
    source = io.BytesIO(content)
    collector = _Collector(run, source)
    try:
        subunit.ByteStreamToStreamResult(source, "noise").run(collector)
    except Exception:  # A torn packet gets out of the library as one of several built-in errors.
        collector.torn = True
    if content.strip() and not collector.packets and not content.startswith(b"\xb3"):
        raise InputError(
            f"{name} is not a subunit v2 stream. If Tempest did not start, the file says why. "
            "Otherwise make one with: stestr last --subunit > FILE"
        )
    unfinished = list(collector.open.values())
    for entry in unfinished:
        collector.keep(entry)
    if collector.torn:
        run.damage.append(f"{name} is cut off or damaged, so results may be lost.")
    elif any(entry.status == "inprogress" for entry in unfinished):
        run.damage.append(f"{name} is cut off: it ends in the middle of a test.")
    elif not collector.packets:
        run.damage.append(f"{name} is empty.")
    if collector.worker_died:
        run.damage.append(f"A test process of {name} died, so results may be lost.")


class _Collector:
    """Gathers packets into entries. testtools' StreamToDict would merge a hang with its rerun."""

    def __init__(self, run: Streams, source: io.BytesIO) -> None:
        self.run = run
        self.source = source
        self.open: dict[tuple[str, str | None], Entry] = {}
        self.now = run.entries[-1].order if run.entries else 0.0
        self.packets = 0
        self.torn = False
        self.worker_died = False

    def status(
        self,
        test_id: str | None = None,
        test_status: str | None = None,
        file_name: str | None = None,
        file_bytes: bytes | None = None,
        mime_type: str | None = None,
        route_code: str | None = None,
        timestamp: datetime | None = None,
        **_: Any,
    ) -> None:
        is_noise = test_id in (None, PARSER_ERROR)
        if is_noise and not self.packets and self.source.tell() > LONGEST_PREAMBLE:
            raise ValueError("no packet has come")
        if test_id == PARSER_ERROR:
            self.torn = True
            return
        if test_id is None:
            return
        self.packets += 1
        if test_status == "exists":
            return
        time = timestamp.timestamp() if timestamp else None
        self.now = time or self.now
        key = (test_id, route_code)
        if test_status == "inprogress" and key in self.open:
            self.keep(self.open.pop(key))
        entry = self.open.setdefault(key, Entry(test_id, "unknown", time, order=self.now))
        if file_name and file_bytes and suite.PACKAGE in test_id and not UNREAD.match(file_name):
            entry.files.setdefault(file_name, bytearray()).extend(file_bytes)
            entry.types.setdefault(file_name, mime_type or "")
        entry.status = test_status or entry.status
        if test_status not in (None, "inprogress"):
            entry.end = time
            self.keep(self.open.pop(key))

    def keep(self, entry: Entry) -> None:
        if entry.status == "unknown":
            return  # attachments that came outside a test's run
        if entry.test_id == WORKER_DIED:
            self.worker_died |= entry.status != "success"
        elif suite.PACKAGE in entry.test_id:
            self.run.entries.append(entry)
        else:
            self.run.foreign[entry.test_id] = entry.status
