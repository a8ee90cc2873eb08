"""The console of a silent server: whose fault it shows, and what to type there."""

import re
from collections.abc import Mapping

from hil.guest.pins import cloud_init
from hil.model import Mac

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\r\0]")
_BOOT = re.compile(r"Linux version \d")
# The most telling come first. The sentences are ours, for a console may print secrets.
_SIGNS = (
    (
        r"Unable to find a system nic|Not all expected physical devices present",
        "cloud-init looks for a MAC that the server no longer has",
    ),
    (
        r"has (a )?different MAC address than expected",
        "the guest's ifcfg file expects another MAC",
    ),
    (
        r"Device \S+ does not seem to be present|Cannot find device \"(eth|en)"
        r"|Timed out waiting for device.{0,40}(net[-/]devices|subsystem/net)",
        "the guest's settings name an interface that it does not have",
    ),
    (r"Kernel panic - not syncing", "the guest's kernel panicked"),
    (
        r"You are in emergency mode|Entering emergency mode|Give root password for maintenance"
        r"|Dropping to a shell|^\(initramfs\)",
        "the guest stopped in an emergency shell",
    ),
    (r"^grub rescue>", "the guest's boot loader stopped at its rescue prompt"),
    (
        r"Failed to start.{0,40}(OpenBSD Secure Shell|OpenSSH|\bsshd?\.service)",
        "the guest's SSH server failed to start",
    ),
)
_WAITED_IN_VAIN = re.compile(
    r"(Failed to start|Timed out|Timeout).{0,80}"
    r"(wait-online|Wait for Network|Wait Online|Raise network|waiting for network)",
    re.IGNORECASE,
)
# A guest that brought its link up and asked waits in vain when the cloud fails, too.
_DID_ITS_PART = re.compile(
    r"DHCPDISCOVER|No DHCPOFFERS|(sending|broadcasting) discover|soliciting a DHCP"
    r"|dhcp4 \(\S+\): (activation|request timed out)|ci-info: \| +(?!lo )\S+ +\| +True",
    re.IGNORECASE,
)


def console_blame(text: str) -> str | None:
    """Say in one sentence how the guest failed in its last boot, if the console shows that."""
    boot = _BOOT.split(_ESCAPES.sub("", text))[-1]
    for sign, meaning in _SIGNS:
        if re.search(sign, boot, re.MULTILINE):
            return f"the console shows that {meaning}"
    if _WAITED_IN_VAIN.search(boot) and not _DID_ITS_PART.search(boot):
        return "the console shows that the guest gave up waiting for its network to be set up"
    return None


def console_lines(macs: Mapping[Mac, Mac]) -> list[str]:
    """What root types at the console of a guest that is pinned to cards which are gone.

    The lines put each new MAC in the old one's place, keep cloud-init from undoing that, and
    reboot. A udev rule also loses its test of the kernel's name, which an initramfs defeats.
    """
    # Not all of /etc: an edit would break the checksums in Open vSwitch's database.
    files = "grep -rils $1 /etc/[Nn]et* /etc/sys* /etc/udev"
    edit = r'sed -i "s/$1/$2/Ig; s/KERNEL==.eth\*.,//" "$f"'
    return [
        f"remac() {{ {files} | while read -r f; do {edit}; done; }}",
        *(f"remac {Mac(old)} {Mac(new)}" for old, new in macs.items()),
        f"[ -d /var/lib/cloud ] && touch {cloud_init.MARKER}",
        "reboot",
    ]
