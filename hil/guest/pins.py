"""Configuration that names a MAC, and so will not fit the card that replaces it."""

import re
from dataclasses import dataclass

from hil.guest.script import GuestError, run_script
from hil.model import Mac
from hil.protocols import Shell

# (kind, folder, the files in it that are read at boot). What is under /run is made anew.
_PLACES = (
    ("netplan", "/etc/netplan", "*.yaml"),
    ("netplan", "/lib/netplan", "*.yaml"),
    ("ifcfg", "/etc/sysconfig/network-scripts", "ifcfg-*"),
    ("ifcfg", "/etc/sysconfig/network", "ifcfg-*"),
    ("udev", "/etc/udev/rules.d", "*.rules"),
    ("NetworkManager", "/etc/NetworkManager/system-connections", "*"),
    ("networkd", "/etc/systemd/network", "*.network *.link *.netdev *.d/*.conf"),
    ("ifupdown", "/etc/network", "interfaces interfaces.d/*"),
    ("cloud-init", "/etc/cloud/cloud.cfg.d", "*.cfg"),
    ("nameif", "/etc", "mactab iftab"),
    ("kernel command line", "/etc", "default/grub kernel/cmdline"),
)
_BACKUP = re.compile(r"(~|\.(bak|old|orig|rpmnew|rpmorig|rpmsave|dpkg-\w+))$")

# Only lines with the MAC leave the guest: these files also hold Wi-Fi and 802.1X secrets.
_SCRIPT = """
pattern=$1
# A folder that cannot be entered hides its files, and makes those below it look absent.
closed() {
    folder=$1
    while [ -n "$folder" ] && [ ! -e "$folder" ]; do folder=${folder%/*}; done
    [ -d "$folder" ] && { [ ! -x "$folder" ] || [ ! -r "$folder" ]; } && echo "unread $folder"
}
look() {
    echo "kind $1"
    for file in $2; do
        closed "${file%/*}" && continue
        [ -f "$file" ] || continue
        echo "file $file"
        grep -n -i -e "$pattern" "$file" 2>/dev/null
        [ $? -le 1 ] || echo "unread $file"
    done
}
command -v grep >/dev/null || { echo "grep is not installed" >&2; exit 1; }
for folder in /etc/systemd/network/*.d; do closed "$folder"; done
""" + "\n".join(
    f"look '{kind}' '{folder}/{files}'"
    for kind, folder, patterns in _PLACES
    for files in patterns.split()
)


@dataclass(frozen=True)
class Pin:
    path: str
    line: int
    kind: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line} ({self.kind})"


def find_pins(shell: Shell, mac: str) -> list[Pin]:
    """Lines that name the MAC. Empty only if every file was read: else raises `GuestError`."""
    mac = Mac(mac)
    output = run_script(shell, "search its network settings", _SCRIPT, _pattern(mac), root=True)
    return parse_pins(output, mac)


def _pattern(mac: Mac) -> str:
    """Any spelling, as in enx525400123456. It means the same to grep and to Python."""
    return "[:.-]*".join(mac.split(":"))


def parse_pins(output: str, mac: Mac) -> list[Pin]:
    # A longer run of digits, such as a DUID or a UUID, is no reference to the card.
    named = re.compile(rf"(?<![0-9a-f]){_pattern(mac)}(?![0-9a-f]|:[0-9a-f])", re.IGNORECASE)
    pins, unread = [], []
    kind = path = ""
    for line in filter(None, output.split("\n")):
        word, _, rest = line.partition(" ")
        if word == "kind":
            kind = rest
        elif word == "file":
            path = rest
        elif word == "unread":
            unread.append(rest)
        elif match := re.match(r"([0-9]{1,9}):(.*)", line):
            setting = re.sub(r"^\s*;.*|(^|\s)#.*", "", match[2])
            if named.search(setting) and not _BACKUP.search(path):
                pins.append(Pin(path, int(match[1]), kind))
        else:
            unread.append(path)  # grep says "Binary file ... matches"
    unread = [name for name in dict.fromkeys(unread) if not _BACKUP.search(name)]
    if unread and not pins:
        raise GuestError(
            f"cannot tell whether the guest is pinned to {mac}: could not read "
            f"{', '.join(unread)}; log in as root, or allow sudo without a password"
        )
    return pins
