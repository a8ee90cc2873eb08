"""Configuration that names a MAC, and so will not fit the card that replaces it."""

import re
from dataclasses import dataclass, replace

from hil.guest.pins import cloud_init, naming, places, spellings
from hil.guest.script import GuestError, run_script
from hil.model import Mac
from hil.protocols import Shell

# Only lines with the MAC leave the guest: these files also hold Wi-Fi and 802.1X secrets.
_FILES = r"""
pattern=$1
command -v grep >/dev/null || { echo "grep is not installed" >&2; exit 1; }
# A folder that cannot be entered hides its files, and makes those below it look absent.
closed() {
    folder=$1
    while [ -n "$folder" ] && [ ! -e "$folder" ]; do folder=${folder%/*}; done
    [ -d "$folder" ] && { [ ! -x "$folder" ] || [ ! -r "$folder" ]; } && echo "unread $folder"
}
show() {
    while IFS= read -r file; do
        echo "file $file"
        grep -n -i -E -e "$pattern" "$file" 2>&1
    done
}
look() {
    echo "kind $1"
    files=$2
    set --
    for file in $files; do
        closed "${file%/*}" && continue
        [ -f "$file" ] || continue
        if [ -r "$file" ]; then set -- "$@" "$file"; else echo "unread $file"; fi
    done
    [ $# = 0 ] && return
    found=$(grep -l -i -E -e "$pattern" "$@")
    [ $? -le 1 ] || echo "unread ${1%/*}"
    [ -z "$found" ] || printf '%s\n' "$found" | show
}
for folder in /etc/systemd/network/*.d; do closed "$folder"; done
"""
_ELSEWHERE = f"""
echo kind {places.OTHER}
find /etc/ -type f -size -2048 -exec grep -l -i -E -e "$pattern" {{}} + 2>/dev/null | show
"""
# A drive is read as it lies and never mounted. In ISO 9660 and in a new FAT, a small file is one
# run of bytes between zeros: each run becomes a line, and the first with the key is our file.
_DRIVES = r"""
drive() {
    for label in $2 $(echo $2 | tr a-z A-Z); do
        device=/dev/disk/by-label/$label
        [ -e "$device" ] || device=$(findfs "LABEL=$label" 2>/dev/null) || continue
        printf 'kind %s\nfile %s:%s\n' "$1" "$2" "$3"
        [ -r "$device" ] || { echo "unread $device"; return; }
        tr -s '\000' <"$device" | tr '\n\000' '\002\n' | grep -m 1 -E -e "$4" | tr '\002' '\n' |
            grep -n -o -i -E -e ".?($pattern).?"
        return
    done
}
"""
_CLOUD_INIT = f"""
drive '{places.CONFIG_DRIVE}' config-2 /openstack/latest/network_data.json '_mac_address" *:'
drive '{places.NOCLOUD}' cidata /network-config 'mac_?address"? *:'
if {cloud_init.CONFIGURES_NETWORK}; then echo heeded cloud-init; fi
"""
_LOOKS = (f'look "{kind}" "{places.globs(*where)}"' for kind, *where in places.PLACES)
_SCRIPT = _FILES + "\n".join(_LOOKS) + _ELSEWHERE + _DRIVES + _CLOUD_INIT
# Nothing configures a NIC from these after the first boot, as far as we know.
_HARMLESS = (places.NOCLOUD, places.OTHER)
# In these, one line can select the old card and the new.
TAKE_LISTS = ("udev", "networkd")


@dataclass(frozen=True)
class Pin:
    path: str
    line: int
    kind: str
    cuts_off: bool = True  # False where the guest is expected to come back in spite of it

    def __str__(self) -> str:
        return f"{self.path}:{self.line} ({self.kind})"


def find_pins(shell: Shell, mac: str, new: str | None = None) -> list[Pin]:
    """Lines that name the MAC. One that selects the `new` MAC as well does not cut off.

    If none cuts off, every file was read: otherwise this raises `GuestError`.
    """
    mac, successor = Mac(mac), Mac(new) if new else None
    purpose, wanted = "search its network settings", spellings.pattern(mac)
    output = run_script(shell, purpose, _SCRIPT, wanted, root=True, secret_output=True)
    lines, unread = _parse(output, mac)

    def cuts_off(pin: Pin, text: str) -> bool:
        if not pin.cuts_off or (successor and _selects(pin.kind, text, successor)):
            return False
        return not naming.gives_idle_name(shell, pin.kind, pin.path, text)

    pins = [replace(pin, cuts_off=cuts_off(pin, text)) for pin, text in lines.items()]
    return _conclusive(pins, unread, mac)


def _selects(kind: str, line: str, mac: Mac) -> bool:
    # udev compares letter by letter.
    found = [one for one in spellings.mentions(line, mac) if kind != "udev" or one[0] == mac]
    return kind in TAKE_LISTS and bool(found)


def parse_pins(output: str, mac: Mac) -> list[Pin]:
    lines, unread = _parse(output, mac)
    return _conclusive(list(lines), unread, mac)


def _parse(output: str, mac: Mac) -> tuple[dict[Pin, str], list[str]]:
    """Each pin with the text of its line, and what could not be read."""
    lines = [line for line in output.split("\n") if line]
    dormant = _HARMLESS if "heeded cloud-init" in lines else _HARMLESS + cloud_init.KINDS
    pins: dict[Pin, str] = {}
    unread = []
    kind_of: dict[str, str] = {}
    kind = path = ""
    for line in lines:
        word, _, rest = line.partition(" ")
        if word == "kind":
            kind = rest
        elif word == "file":
            path = rest
            kind_of.setdefault(path, kind)
        elif word == "unread":
            unread.append(rest)
        elif word == "heeded" or kind_of.get(path, kind) != kind:
            continue
        elif match := re.match(r"([0-9]{1,9}):(.*)", line):
            found = spellings.mentions(match[2], mac)
            if found and not places.BACKUP.search(path):
                harms = kind not in dormant and not all(map(spellings.is_client_id, found))
                pins[Pin(path, int(match[1]), kind, harms)] = match[2]
        elif kind != places.OTHER:
            unread.append(path)  # grep says "Binary file ... matches"
    return pins, [name for name in dict.fromkeys(unread) if not places.BACKUP.search(name)]


def _conclusive(pins: list[Pin], unread: list[str], mac: Mac) -> list[Pin]:
    if unread and not any(pin.cuts_off for pin in pins):
        raise GuestError(
            f"cannot tell whether the guest is pinned to {mac}: could not read "
            f"{', '.join(unread)}; log in as root, or allow sudo without a password"
        )
    return pins
