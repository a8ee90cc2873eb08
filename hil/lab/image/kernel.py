"""The guest's kernel: Debian's cloud kernel, downloaded and unpacked but never installed."""

import hashlib
import lzma
import re
import tempfile
from pathlib import Path

from hil.errors import InputError
from hil.lab.image.tools import cached, run

METAPACKAGE = "linux-image-cloud-amd64"

# In the order of loading. The guest loads `cdrom` only under Nova, for the config drive, and
# only the Debian guest has a disk, a bond and VLANs.
MODULES = {
    "base": [
        "virtio_ring",
        "virtio",
        "virtio_pci_legacy_dev",
        "virtio_pci_modern_dev",
        "virtio_pci",
        "failover",
        "net_failover",
        "virtio_net",
        "vmxnet3",
        "evdev",
        "button",
    ],
    "cdrom": ["scsi_common", "scsi_mod", "libata", "ata_piix", "cdrom", "sr_mod", "isofs"],
    "disk": ["virtio_blk"],
    "bond": ["tls", "bonding", "llc", "stp", "garp", "mrp", "8021q"],
}


def fetch(cache: Path) -> Path:
    """A directory with `vmlinuz` and `modules/GROUP/NN-NAME.ko`."""
    digest = hashlib.sha256(repr(MODULES).encode()).hexdigest()[:12]
    return cached(cache / f"kernel-{digest}", ["vmlinuz", "modules"], _download)


def _download(directory: Path) -> None:
    with tempfile.TemporaryDirectory(dir=directory) as name:
        scratch = Path(name)
        run("apt-get", "download", _package(), cwd=scratch)
        tree = scratch / "tree"
        run("dpkg-deb", "--extract", next(scratch.glob("*.deb")), tree)
        next(tree.glob("boot/vmlinuz-*")).rename(directory / "vmlinuz")
        _keep_modules(tree, directory / "modules")


def _package() -> str:
    try:
        dependencies = run("apt-cache", "depends", METAPACKAGE).decode()
    except InputError:
        dependencies = ""
    if found := re.search(r"Depends: (linux-image-\S+)", dependencies):
        return found[1]
    raise InputError(
        f"apt does not know {METAPACKAGE}, the guest's kernel: "
        "the lab needs Debian on amd64, after `apt-get update`"
    )


def _keep_modules(tree: Path, destination: Path) -> None:
    shipped = {path.name.partition(".")[0]: path for path in tree.rglob("*.ko*")}
    built_in = next(tree.rglob("modules.builtin")).read_text()
    for group, names in MODULES.items():
        (destination / group).mkdir(parents=True)
        for position, name in enumerate(names):
            if f"/{name}.ko" in built_in:
                continue
            if name not in shipped:
                raise InputError(f"{METAPACKAGE} has no module {name}, which the guest needs")
            content = shipped[name].read_bytes()
            if shipped[name].suffix == ".xz":
                content = lzma.decompress(content)
            (destination / group / f"{position:02}-{name}.ko").write_bytes(content)
