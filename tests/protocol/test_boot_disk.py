"""The disk of the lab's VMs, as the check that Nova makes of every image sees it."""

from oslo_utils.imageutils import format_inspector

from hil.lab.image import boot_disk
from hil.lab.image.tools import run


def test_nova_finds_a_sound_partition_table(tmp_path):
    disk, kernel = tmp_path / "disk.raw", tmp_path / "vmlinuz"
    kernel.write_bytes(b"a kernel")

    boot_disk.write(disk, [kernel])

    inspector = format_inspector.detect_file_format(disk)
    # It gives that name to every partitioned disk.
    assert str(inspector) == "gpt"
    inspector.safety_check()
    assert run("mtype", "-i", f"{disk}@@1M", "::vmlinuz") == b"a kernel"
