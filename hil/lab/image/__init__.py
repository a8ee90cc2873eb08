"""The small Linux that the lab's servers and VMs boot, built from distribution packages.

It takes a DHCP lease on every NIC, lets root log in by key, and powers off on ACPI's request. It
sends no gratuitous ARP unless the file /etc/announce exists.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hil.errors import InputError
from hil.lab.image import boot_disk, sudo
from hil.lab.image import initrd as rootfs
from hil.lab.image import kernel as cloud_kernel
from hil.lab.image.tools import DISK_TOOLS, REQUIRED_TOOLS, cached, run

__all__ = ["DISK_TOOLS", "REQUIRED_TOOLS", "GuestImage", "build", "host_key"]

# The last two spare an emulated CPU the crypto self-tests, and a timer check that fails under load.
CMDLINE = "console=ttyS0 quiet panic=-1 cryptomgr.notests no_timer_check"
HOST_KEY = "etc/dropbear/dropbear_ed25519_host_key"


@dataclass(frozen=True)
class GuestImage:
    kernel: Path
    initrd: Path
    cmdline: str = CMDLINE

    def disk(self) -> Path:
        """A bootable raw disk, for Glance. Needs `DISK_TOOLS`."""
        folder = self.initrd.parent / "partitioned-disk"
        return cached(folder, ["disk.raw"], self._write_disk) / "disk.raw"

    def personalise(
        self,
        directory: Path,
        hostname: str,
        authorized_key: str,
        files: Mapping[str, str | bytes] | None = None,
        login: str = "root",
    ) -> tuple[Path, str]:
        """Write one server's initrd, and return it with the server's public host key.

        The host key is kept in the directory, so the server stays the same machine. With the
        login "sudo", the key lets an ordinary user in, and not root.
        """
        directory.mkdir(parents=True, exist_ok=True)
        key_file = directory / f"{hostname}.host-key"
        public = host_key(key_file)
        key = f"{authorized_key.strip()}\n"
        personal: dict[str, str | bytes] = {
            HOST_KEY: key_file.read_bytes(),
            "etc/hostname": f"{hostname}\n",
            **(sudo.guest_files(key) if login == "sudo" else {"root/.ssh/authorized_keys": key}),
            **(files or {}),
        }
        overlay = rootfs.archive({path: _encoded(text) for path, text in personal.items()})
        initrd = directory / f"{hostname}.initrd"
        initrd.touch(mode=0o600)
        initrd.write_bytes(self.initrd.read_bytes() + overlay)
        return initrd, public

    def _write_disk(self, directory: Path) -> None:
        menu = directory / "syslinux.cfg"
        menu.write_text(
            f"DEFAULT guest\nLABEL guest\n KERNEL {self.kernel.name}\n"
            f" APPEND initrd={self.initrd.name} {self.cmdline}\n"
        )
        boot_disk.write(directory / "disk.raw", [self.kernel, self.initrd, menu])


def host_key(key_file: Path) -> str:
    """Make a Dropbear host key unless the file exists, and return its public half."""
    if not key_file.exists():
        run("dropbearkey", "-t", "ed25519", "-f", key_file)
    public = re.search(r"ssh-ed25519 \S+", run("dropbearkey", "-y", "-f", key_file).decode())
    if not public:
        raise InputError(f"dropbearkey shows no public key for {key_file}")
    return public[0]


def build(cache: Path) -> GuestImage:
    """Build the image, or find it in the cache. Only the first call needs the network."""
    kernel = cloud_kernel.fetch(cache.absolute() / "guest")
    files = rootfs.contents(kernel)
    digest = hashlib.sha256(CMDLINE.encode())
    for path, content in files.items():
        digest.update(path.encode() + content)

    def write_initrd(directory: Path) -> None:
        (directory / "initrd.gz").write_bytes(rootfs.archive(files))

    image = cached(kernel.parent / f"image-{digest.hexdigest()[:12]}", ["initrd.gz"], write_initrd)
    return GuestImage(kernel / "vmlinuz", image / "initrd.gz")


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
