"""A server as production has them: Debian with systemd, cloud-init, netplan and OpenSSH.

Its root file system is a disk. The kernel is the small guest's, and an initrd of one script loads
the drivers, which spares an emulated CPU the general one.
"""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from hil.lab.cache import digest
from hil.lab.image import initrd as rootfs
from hil.lab.image import kernel as cloud_kernel
from hil.lab.image import sudo
from hil.lab.image.tools import cached, run

SUITE = "bookworm"
PACKAGES = "systemd-sysv,udev,dbus,cloud-init,netplan.io,openssh-server,iproute2,iputils-ping,sudo"
BOOTSTRAP_TIMEOUT = 3600
# With fixed addresses, the emulator translates a program once and not at each of its starts.
CMDLINE = (
    "console=ttyS0 quiet panic=-1 cryptomgr.notests no_timer_check "
    "norandmaps mitigations=off init_on_alloc=0 audit=0 apparmor=0 "
    # On a busy machine, a service that is only slow must not be given up.
    "systemd.default_timeout_start_sec=900"
)
SETTINGS = {"etc/cloud/cloud.cfg.d/90-lab.cfg": "cloud.cfg"}
# cloud-init's last two stages install and run what user data asks for, and there is none.
MASKED = (
    *("cloud-config.service", "cloud-final.service", "getty-static.service", "getty@tty1.service"),
    *("apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "fstrim.timer"),
    *("e2scrub_all.timer", "e2scrub_reap.service", "modprobe@.service", "ldconfig.service"),
    *("systemd-journal-catalog-update.service", "systemd-pstore.service"),
)


@dataclass(frozen=True)
class DebianImage:
    kernel: Path
    initrd: Path
    disk: Path
    cmdline: str = CMDLINE

    def personalise(self, directory: Path, authorized_key: str, login: str) -> tuple[Path, str]:
        """Write one server's initrd, and return it with the server's public host key."""
        directory.mkdir(parents=True, exist_ok=True)
        key_file = directory / "host-key"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key_file)
        public = key_file.with_suffix(".pub").read_text().strip()
        keys = {"host-key": key_file.read_bytes(), "login-key": f"{authorized_key}\n".encode()}
        if login == "sudo":
            keys |= {"user": sudo.USER.encode(), "sudoers": sudo.SUDOERS.encode()}
        initrd = directory / "debian.initrd"
        initrd.touch(mode=0o600)
        initrd.write_bytes(self.initrd.read_bytes() + rootfs.archive(keys))
        return initrd, public


def build(cache: Path, progress: Callable[[str], None]) -> DebianImage:
    """Build the image, or find it in the cache. Only the first call needs the network."""

    def bootstrap(directory: Path) -> None:
        progress(f"installing Debian {SUITE} for the servers (once, and it takes minutes)")
        _bootstrap(directory / "root.tar")

    system = cached(
        cache.absolute() / "debian" / f"system-{digest(SUITE, PACKAGES)}",
        ["root.tar"],
        bootstrap,
        BOOTSTRAP_TIMEOUT,
    )
    kernel = cloud_kernel.fetch(cache.absolute() / "guest")
    early = {
        **rootfs.drivers(kernel, *cloud_kernel.MODULES),
        **rootfs.busybox(),
        "init": _shipped("init.sh"),
    }
    settings = {path: _shipped(name) for path, name in SETTINGS.items()}

    def write(directory: Path) -> None:
        (directory / "initrd.gz").write_bytes(rootfs.archive(early))
        _write_disk(system / "root.tar", settings, directory / "disk.raw")

    name = f"image-{digest(system.name, repr(early), repr(settings), *MASKED)}"
    image = cached(system.parent / name, ["initrd.gz", "disk.raw"], write)
    return DebianImage(kernel / "vmlinuz", image / "initrd.gz", image / "disk.raw")


def _shipped(name: str) -> bytes:
    return (resources.files("hil.lab.image") / "files" / f"debian-{name}").read_bytes()


def _bootstrap(archive: Path) -> None:
    left_out = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale")]
    # In namespaces of its own, it leaves no mount and no process behind if it is killed.
    private = ["--mount", "--pid", "--fork", "--kill-child"]
    options = ["--mode=root", "--variant=apt", f"--include={PACKAGES}", "--dpkgopt=force-unsafe-io"]
    command = ["mmdebstrap", *options, *left_out, SUITE, str(archive)]
    run("unshare", *private, *command, timeout=BOOTSTRAP_TIMEOUT)


def _write_disk(archive: Path, settings: dict[str, bytes], disk: Path) -> None:
    with tempfile.TemporaryDirectory(dir=disk.parent) as scratch:
        root = Path(scratch, "root")
        root.mkdir()
        run("tar", "--extract", "--numeric-owner", "--file", archive, "--directory", root)
        for path, content in settings.items():
            (root / path).write_bytes(content)
            (root / path).chmod(0o644)
        # These came from the machine that built the image.
        (root / "etc/hostname").write_text("debian\n")
        (root / "etc/resolv.conf").write_text("")
        for key in root.glob("etc/ssh/ssh_host_*"):
            key.unlink()
        shutil.rmtree(root / "var/log/journal", ignore_errors=True)
        for unit in MASKED:
            (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
        run("chroot", root, "systemctl", "enable", "systemd-networkd.service")
        run("mke2fs", "-q", "-t", "ext4", "-L", "root", "-d", root, disk, "1G")
