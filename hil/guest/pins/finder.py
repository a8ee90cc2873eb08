"""Find the settings that name a MAC, and so will not fit the card that replaces it."""

import re
from dataclasses import dataclass, field, replace

from hil.guest.pins import cloud_init, naming_rules, nics, places, spellings
from hil.guest.pins.editors.change import read_ini
from hil.guest.pins.files import read_file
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
        printf 'file %s\nreal %s\n' "$file" "$(readlink -f "$file")"
        grep -a -n -i -E -e "$pattern" "$file" 2>&1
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
# The database's file also holds what was set once and removed since, so its server is asked first.
_OVS = f"""
echo kind {places.OVS}
ask() {{ ovs-vsctl --timeout=10 --format=csv --columns=name,$2 list $1 2>/dev/null; }}
for file in {places.OVS_DATABASES}; do
    closed "${{file%/*}}" && continue
    [ -f "$file" ] || continue
    if now=$(ask bridge other_config && ask port mac && ask interface mac); then
        printf 'file %s\\nreal %s\\n' "$file" "$(readlink -f "$file")"
        echo "$now" | grep -i -E -e "$pattern" | while read -r row; do echo "0:$row"; done
    else
        look "{places.OVS}" "$file"
    fi
done
"""
_ELSEWHERE = f"""
look ifupdown "$(included)"
echo kind {places.OTHER}
files_elsewhere_with -i -e "$pattern" | show
echo kind {places.FILE_NAME}
file_names_with -i -e "$pattern" | while IFS= read -r file; do
    printf 'file %s\\n0:%s\\n' "$file" "$file"
done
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
_LOOKS = "\n".join(f'look "{kind}" "{places.globs(*where)}"' for kind, *where in places.PLACES)
_SCRIPT = places.FUNCTIONS + _FILES + _LOOKS + _OVS + _ELSEWHERE + _DRIVES + _CLOUD_INIT
_NAMING_KEYS = {"Name", "NamePolicy", "Description", "Alias", "AlternativeNamesPolicy"}


@dataclass(frozen=True)
class Pin:
    path: str
    line: int  # 0 where the MAC is in no line of a file
    kind: str
    cuts_off: bool = True  # False where the guest is known to come back in spite of it
    text: str = field(default="", repr=False, compare=False)  # the line, which may hold a secret

    def __str__(self) -> str:
        where = f"{self.path}:{self.line}" if self.line else self.path
        return f"{where} ({self.kind})"


def find_pins(shell: Shell, mac: str, new: str | None = None) -> list[Pin]:
    """Every mention of the MAC. It cuts off unless it is known to fit the `new` MAC, or any.

    If none cuts off, all network settings were read: otherwise this raises `GuestError`.
    """
    mac, successor = Mac(mac), Mac(new) if new else None
    found, unread = search(shell, mac)
    pins = [
        replace(pin, cuts_off=pin.cuts_off and not _fits(shell, pin, mac, successor), text="")
        for pin in found
    ]
    if not any(pin.cuts_off for pin in pins):
        require_all_read(unread, mac)
    return pins


def search(shell: Shell, mac: Mac) -> tuple[list[Pin], list[str]]:
    """The mentions of the MAC, judged by their own text only, and what could not be read."""
    purpose, wanted = "search its network settings", spellings.pattern(mac)
    output = run_script(shell, purpose, _SCRIPT, wanted, root=True, secret_output=True)
    return parse_pins(output, mac)


def require_all_read(unread: list[str], mac: Mac) -> None:
    if unread:
        raise GuestError(
            f"cannot tell whether the guest is pinned to {mac}: could not read "
            f"{', '.join(unread)}; log in as root, or allow sudo without a password"
        )


def parse_pins(output: str, mac: Mac) -> tuple[list[Pin], list[str]]:
    lines = [line for line in output.split("\n") if line]
    dormant = () if "heeded cloud-init" in lines else places.CLOUD_INIT_KINDS
    pins, unread, seen = [], [], set()
    kind = path = ""
    repeated = False  # a file is reported once, under the first kind and path that led to it
    for line in lines:
        word, _, rest = line.partition(" ")
        if word == "kind":
            kind = rest
        elif word == "file":
            path, repeated = rest, False
        elif word == "real" and not places.is_inert(path):
            repeated = rest in seen
            seen.add(rest or path)
        elif word == "unread":
            unread.append(rest)
        elif word in ("heeded", "real") or repeated:
            continue
        elif not (match := re.match(r"([0-9]{1,9}):(.*)", line)):
            unread.append(path)  # an error from grep
        elif (found := spellings.mentions(match[2], mac)) and not places.is_inert(path):
            harms = kind not in dormant and not all(_is_harmless(kind, one) for one in found)
            pins.append(Pin(path, int(match[1]), kind, harms, match[2]))
    unread = [name for name in dict.fromkeys(unread) if not places.is_inert(name)]
    return list(dict.fromkeys(pins)), unread


def _is_harmless(kind: str, mention: re.Match[str]) -> bool:
    # A network boot loader puts in the MAC of whichever card it started from.
    before = mention.string[: mention.start()]
    from_loader = kind == places.RUNNING_KERNEL and before.endswith(("BOOTIF=", "BOOTIF=01-"))
    return from_loader or spellings.is_harmless(mention)


def _fits(shell: Shell, pin: Pin, mac: Mac, new: Mac | None) -> bool:
    """Whether the line selects the new card too, or is only about a name that is safe."""
    if new and _selects(pin, new):
        return True
    if not (name := name_at_stake(shell, pin, mac)):
        return pin.path == naming_rules.PATH
    hardware = nics.survey(shell)
    nic = hardware.nic_with(mac)
    ours = naming_rules.Rules.parse(read_file(shell, naming_rules.PATH).text)
    if not nic and name in ours.any_card and mac in ours.macs.get(name, []):
        return True  # the guest was readied, and the card has died since
    if nic and nic.name == name:
        from_kernel = not hardware.has_udev and not hardware.why_name_cannot_last(nic, True)
        if from_kernel or name == nic.udev_name or ours.names_successor(nic, new):
            return True
    return not is_used(shell, name, pin, mac)


def _selects(pin: Pin, mac: Mac) -> bool:
    found = spellings.mentions(pin.text, mac)
    if pin.kind == "udev":
        return any(one[0] == mac for one in found)  # udev compares letter by letter
    return pin.kind == "networkd" and bool(found)


def is_used(shell: Shell, name: str, pin: Pin, mac: Mac) -> bool:
    """Whether anything goes by the name that a pin gives or mentions."""
    mentioned = any(map(spellings.interface_name, spellings.mentions(pin.text, mac)))
    return mentioned or bool(nics.users_of(shell, name, shortest_pattern=1))


def name_at_stake(shell: Shell, pin: Pin, mac: Mac) -> str | None:
    """An interface's name, if the pin only gives that name, or only uses one made from the MAC."""
    if pin.kind == "udev":
        assigned = re.findall(r'([\w{}]+)\s*[+:]?=\s*"([^"]*)"', pin.text)
        if [key for key, _ in assigned] == ["NAME"] and not pin.text.endswith("\\"):
            return _if_plain(assigned[0][1])
    if pin.kind == "nameif":
        return _if_plain(pin.text.split()[0])
    if pin.kind == "networkd" and pin.path.endswith(".link"):
        settings = read_ini(read_file(shell, pin.path).text or "")
        keys = {one.key: one.value for one in settings if one.section != "Match"}
        if "Name" in keys and keys.keys() <= _NAMING_KEYS:
            return _if_plain(keys["Name"])
    names = {spellings.interface_name(one) for one in spellings.mentions(pin.text, mac)}
    return names.pop() if len(names) == 1 else None


def _if_plain(name: str) -> str | None:
    return name if nics.PLAIN_NAME.fullmatch(name) else None


def card_demand(shell: Shell, mac: str) -> str | None:
    """A sentence that demands the same model in the same slot, if an interface's name needs that.

    None if no setting goes by a name that depends on the card's driver or slot.
    """
    hardware = nics.survey(shell)
    nic = hardware.nic_with(Mac(mac))
    if not nic or not nic.device:
        return None
    at_risk = [one.name for one in hardware.nics if hardware.is_named_by_order(one)]
    ours = naming_rules.Rules.parse(read_file(shell, naming_rules.PATH).text)
    has_successor = nic.mac in ours.macs.get(nic.name, [])[:-1] or ours.is_open_to_any_card(nic)
    if not (has_successor or nics.KERNEL_NAME.fullmatch(nic.name)):
        at_risk.insert(0, nic.name)
    for name in at_risk:
        if nics.users_of(shell, name):
            return (
                f"Fit the same model ({nic.model}) in the same slot ({nic.place}): the guest's "
                f"settings go by the name {name}, which depends on both."
            )
    return None
