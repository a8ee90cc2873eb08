"""Whether a server is a virtual machine or a container."""

import re

from hil.guest.script import run_script
from hil.protocols import Shell

_SCRIPT = """
for file in sys_vendor product_name bios_vendor; do
    { read -r value <"/sys/class/dmi/id/$file"; } 2>/dev/null && echo "dmi $value"
done
grep -qs dummy-virt /sys/firmware/devicetree/base/compatible && echo "board dummy-virt"
grep -qs '^flags.* hypervisor' /proc/cpuinfo && echo hypervisor
grep -qs control_d /proc/xen/capabilities && echo dom0
for file in /.dockerenv /run/.containerenv /run/systemd/container; do
    [ -e $file ] && echo "container $file"
done
for link in /sys/class/net/*; do
    [ -e "$link/device" ] && echo "nic ${link##*/} $(readlink "$link/device/driver")"
done
ip -o link show
"""
# Makers that also sell metal, such as Amazon, Google and Microsoft, are told by the CPU's flag.
_VIRTUAL_MAKES = re.compile(
    r"^(?:dmi|board) (.*(?:QEMU|KVM|Bochs|SeaBIOS|VMware|VirtualBox|innotek|\bXen\b|HVM domU"
    r"|Parallels|BHYVE|OpenStack|Virtual Machine|Cloud Hypervisor|dummy-virt).*)",
    re.MULTILINE,
)
_VIRTUAL_NIC = re.compile(
    r"^nic (\S+) \S*/(virtio_net|vmxnet3|hv_netvsc|vif|xen-netfront)$", re.MULTILINE
)
_PAIRED = re.compile(r"^\d+: ([^\s@]+)@if\d+: ", re.MULTILINE)


def virtual_platform(shell: Shell) -> str | None:
    """What shows that the server is no physical machine, or None if nothing does."""
    return parse_platform(run_script(shell, "describe its hardware", _SCRIPT))


def parse_platform(output: str) -> str | None:
    lines = output.split("\n")
    if make := _VIRTUAL_MAKES.search(output):
        return f"its firmware names {make[1].strip()[:60]}"
    # Xen's control domain runs under the hypervisor, but owns the real NICs.
    if "hypervisor" in lines and "dom0" not in lines:
        return "its CPU has the hypervisor flag"
    if container := re.search("^container (.*)", output, re.MULTILINE):
        return f"it is a container: it has {container[1]}"
    if nic := _VIRTUAL_NIC.search(output):
        return f"its NIC {nic[1]} has the driver {nic[2]}"
    # A real server that hosts containers has veths too, beside its cards.
    paired = _PAIRED.search(output)
    cards = re.findall(r"^nic (\S+)", output, re.MULTILINE)
    own = re.findall(r"^\d+: ([^\s@]+): ", output, re.MULTILINE)
    if paired and not set(cards) & set(own):
        return f"it has no card, and {paired[1]} is a veth or the like"
    return None
