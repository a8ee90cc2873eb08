"""A raw disk that syslinux boots, made without a loop mount.

It has a partition table, because Nova 2024.2 takes the boot sector of a bare FAT file system for a
damaged one, and refuses the image as unsafe.
"""

import struct
from collections.abc import Sequence
from pathlib import Path

from hil.lab.image.tools import run

_BOOT_CODE = Path("/usr/lib/SYSLINUX/mbr.bin")
_SECTOR, _MEBIBYTE = 512, 2**20
_START = _MEBIBYTE
_TABLE_OFFSET = 446
_ACTIVE, _FAT16_BY_LBA = 0x80, 0x0E


def write(disk: Path, files: Sequence[Path]) -> None:
    size = (sum(path.stat().st_size for path in files) // _MEBIBYTE + 10) * _MEBIBYTE
    first = _START // _SECTOR
    with disk.open("wb") as image:
        image.write(_master_boot_record(first, size // _SECTOR))
        image.truncate(_START + size)
    run("mkfs.vfat", "-F", "16", "--offset", str(first), "-h", str(first), disk)
    run("mcopy", "-i", f"{disk}@@{_START}", *files, "::")
    run("syslinux", "--install", "--offset", str(_START), disk)


def _master_boot_record(first: int, sectors: int) -> bytes:
    partition = struct.pack("<B3xB3xII", _ACTIVE, _FAT16_BY_LBA, first, sectors)
    code = _BOOT_CODE.read_bytes().ljust(_TABLE_OFFSET, b"\0")
    return (code + partition).ljust(_SECTOR - 2, b"\0") + b"\x55\xaa"
