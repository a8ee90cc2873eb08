"""The guest's NICs: where each one sits, whether its name can last, and what uses that name."""

import re
from collections import Counter
from dataclasses import dataclass

from hil.guest.links import Interface, find_card_port, interfaces
from hil.guest.pins import places
from hil.guest.script import run_script
from hil.model import Mac
from hil.protocols import Shell

PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}")
KERNEL_NAME = re.compile(r"eth\d+")
GIVE_THE_MAC = "give the new MAC as the NIC's spare_mac"

_SURVEY = r"""
value() { [ -r "$1" ] && read -r line <"$1" && echo "$line"; }
[ -d /run/udev ] && echo "guest udev yes"
echo "guest cmdline $(value /proc/cmdline)"
for class in $(grep -ls ^0x02 /sys/bus/pci/devices/*/class); do echo "controller $class -"; done
for slot in /sys/bus/pci/slots/*; do echo "slots $(value "$slot/address") ${slot##*/}"; done
for link in /sys/class/net/*; do
    [ -e "$link/device" ] || continue
    nic=nic:${link##*/}
    echo "$nic path $(readlink -f "$link/device")"
    echo "$nic driver $(readlink "$link/device/driver")"
    for fact in dev_port device/vendor device/device; do
        echo "$nic $fact $(value "$link/$fact")"
    done
    [ -e "$link/device/physfn" ] && echo "$nic virtual yes"
    data=/run/udev/data/n$(value "$link/ifindex")
    [ -r "$data" ] && while IFS== read -r key text; do echo "$nic $key $text"; done <"$data"
done
true
"""
_ON_PCI = re.compile(r".*/([0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])(?:/virtio\d+)?")
_EARLY_NETWORK = re.compile(r"(?<!\S)(ip=(?!off\b|none\b)|rd\.neednet=1|netroot=|nfsroot=)")

_SETTINGS = places.configuration("udev", *places.CLOUD_INIT_KINDS)
_USES = f"""
word=$1 word_or_pattern=$2
{places.FUNCTIONS}
set -- /dev/null
for file in {_SETTINGS} {places.FIREWALLS} {places.OVS_DATABASES} $(included) /proc/cmdline; do
    [ -f "$file" ] && set -- "$@" "$file"
done
grep -ls -E -e "$word_or_pattern" "$@"
files_elsewhere_with -e "$word"
file_names_with -e "$word"
true
"""
# These give names, or come with systemd for any machine.
_NO_USERS = re.compile(r"/etc/(udev|cloud)/|/lib/systemd/|/etc/(mactab|iftab)$|.*\.link$")


@dataclass(frozen=True)
class Position:
    """Where a NIC sits on the PCI bus."""

    pci: str
    port: int
    shared: bool = False  # several ports have this PCI address

    @property
    def slot(self) -> str:
        """The PCI address without its function, which all ports of a card have in common."""
        return self.pci.rpartition(".")[0]

    @property
    def function(self) -> int:
        return int(self.pci.rpartition(".")[2])


@dataclass(frozen=True)
class Nic:
    name: str
    mac: Mac  # its own, even where it sends from its bond's
    position: Position | None = None
    device: str = ""  # its path in sysfs; empty for a veth or the like
    udev_name: str | None = None  # what udev would call it if no rule did
    model: str = ""  # in words, for a technician
    place: str = ""  # likewise


@dataclass(frozen=True)
class Hardware:
    interfaces: list[Interface]
    nics: list[Nic]
    slots: frozenset[str] = frozenset()  # that hold a network controller, with a driver or not
    has_udev: bool = True
    early_network: bool = False  # the initramfs brings the network up

    def nic_with(self, mac: Mac | None) -> Nic | None:
        return next((nic for nic in self.nics if nic.mac == mac), None)

    def is_named_by_order(self, nic: Nic) -> bool:
        """Whether the NIC has one of the kernel's names, and another card could get to it first."""
        cards = {one.position.slot if one.position else one.device for one in self.nics}
        return bool(KERNEL_NAME.fullmatch(nic.name)) and len(cards) > 1

    def why_name_cannot_last(self, nic: Nic, next_mac_known: bool) -> str | None:
        """Why no rule of ours makes sure of the NIC's name with the next card, or None."""
        if self.is_named_by_order(nic):
            return (
                f"the kernel gives {nic.name} to whichever card it finds first, and udev cannot "
                "take a name that is in use; give the NICs names of another form, such as lan0"
            )
        if KERNEL_NAME.fullmatch(nic.name):
            return None
        if not PLAIN_NAME.fullmatch(nic.name):
            return f"a udev rule cannot give the name {nic.name!r}"
        if not self.has_udev:
            return f"the guest runs no udev that could name the new card {nic.name}"
        if self.early_network:
            return (
                "the kernel's command line has the initramfs bring the network up, and udev "
                f"cannot rename a NIC that is up to {nic.name}"
            )
        if not (next_mac_known or nic.position):
            return f"{nic.name} has no PCI address to know its successor by; {GIVE_THE_MAC}"
        return None


def survey(shell: Shell) -> Hardware:
    """Ask the guest for its NICs."""
    present = interfaces(shell)
    said = run_script(shell, "say where its NICs are", _SURVEY, secret_output=True)
    return parse_survey(said, present)


def parse_survey(output: str, present: list[Interface]) -> Hardware:
    facts: dict[str, dict[str, str]] = {"guest": {}, "slots": {}, "controller": {}}
    for subject, key, value in re.findall(r"^(\S+) (\S+) (.+)", output, re.MULTILINE):
        facts.setdefault(subject, {})[key] = value
    cmdline = facts["guest"].get("cmdline", "")
    ports = {
        one: facts.get(f"nic:{one.name}", {})
        for one in present
        if find_card_port(present, one.permanent_mac or one.mac) == one
    }
    ports = {one: known for one, known in ports.items() if "virtual" not in known}
    positions = _positions({one.name: known for one, known in ports.items()})
    nics = [
        Nic(
            one.name,
            one.permanent_mac or one.mac,
            positions.get(one.name),
            known.get("path", ""),
            None if "net.ifnames=0" in cmdline.split() else _udev_name(known),
            _model(known),
            _place(positions.get(one.name), known, facts["slots"]),
        )
        for one, known in ports.items()
    ]
    slots = set(re.findall(r"^controller \S*/([0-9a-f:]+)\.[0-7]/class", output, re.MULTILINE))
    slots |= {position.slot for position in positions.values()}
    early_network = bool(_EARLY_NETWORK.search(cmdline))
    return Hardware(present, nics, frozenset(slots), "udev" in facts["guest"], early_network)


def _positions(facts: dict[str, dict[str, str]]) -> dict[str, Position]:
    """The position of each NIC that has one to itself."""
    found = {
        name: (on_pci[1], int(known["dev_port"]))
        for name, known in facts.items()
        if (on_pci := _ON_PCI.fullmatch(known.get("path", "")))
        if re.fullmatch("[0-9]{1,5}", known.get("dev_port", ""))
    }
    at_port, at_address = Counter(found.values()), Counter(pci for pci, _ in found.values())
    return {
        name: Position(pci, port, shared=at_address[pci] > 1)
        for name, (pci, port) in found.items()
        if at_port[pci, port] == 1
    }


def _udev_name(known: dict[str, str]) -> str | None:
    offered = (known.get(f"E:ID_NET_NAME_{policy}") for policy in ("ONBOARD", "SLOT", "PATH"))
    return next(filter(None, offered), None)


def _model(known: dict[str, str]) -> str:
    parts = []
    if name := known.get("E:ID_MODEL_FROM_DATABASE"):
        parts.append(name)
    if "device/vendor" in known and "device/device" in known:
        parts.append(f"id {known['device/vendor']}:{known['device/device']}".replace("0x", ""))
    if driver := known.get("driver"):
        parts.append(f"driver {driver.rpartition('/')[2]}")
    return ", ".join(parts) or "as on the old card's label"


def _place(position: Position | None, known: dict[str, str], slots: dict[str, str]) -> str:
    if not position:
        return known.get("path", "").rpartition("/")[2]
    label = slots.get(position.slot)
    return f"slot {label}, PCI {position.pci}" if label else f"PCI {position.pci}"


def users_of(shell: Shell, name: str, shortest_pattern: int = 4) -> list[str]:
    """The guest's files that go by an interface's name, in their text or in their own name.

    A pattern such as lan* uses the name too, if it has at least `shortest_pattern` letters of it:
    en* and eth* fit any card that udev or the kernel names.
    """
    plain = re.sub(r"[^\w-]", ".", name)
    start, whole = "^([^#]*[^[:alnum:]#])?", f"{plain}([^[:alnum:]]|$)"
    stems = [f"{plain[:length]}[*?+[]" for length in range(shortest_pattern, len(plain) + 1)]
    patterns = start + whole, f"{start}({'|'.join([whole, *stems])})"
    said = run_script(shell, "look for uses of a name", _USES, *patterns, root=True)
    return [
        path
        for path in dict.fromkeys(said.splitlines())
        if path and not _NO_USERS.match(path) and not places.is_inert(path)
    ]
