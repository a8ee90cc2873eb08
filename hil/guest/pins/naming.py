"""Pins that only give an interface its name, and whether anything depends on that name."""

import re

from hil.guest.pins import places
from hil.guest.pins.editors.settings import read_ini
from hil.guest.pins.files import read_file
from hil.guest.script import run_script
from hil.protocols import Shell

PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}")
_NAMING_KEYS = {"Name", "NamePolicy", "Description", "Alias", "AlternativeNamesPolicy"}
_USERS = places.configuration("udev", places.CONFIG_DRIVE, places.NOCLOUD, places.CLOUD_INIT)
_SCRIPT = f"""
name=$1 pattern=$2 naming=$3
if {{ read -r index <"/sys/class/net/$name/ifindex"; }} 2>/dev/null &&
    ! grep -qs net.ifnames=0 /proc/cmdline
then
    grep -s ^E:ID_NET_NAME_ "/run/udev/data/n$index"
fi
set --
for file in {_USERS} {places.FIREWALLS}; do
    case $file in "$naming"|/lib/systemd/*) continue ;; esac
    [ -f "$file" ] && set -- "$@" "$file"
done
grep -qs -E -e "$pattern" /dev/null "$@"
[ $? != 1 ] || echo unused
"""


def gives_idle_name(shell: Shell, kind: str, path: str, line: str) -> bool:
    """Whether the line only gives a name that nothing uses, or that udev would give anyway."""
    name = _name_given(shell, kind, path, line)
    if not name or not PLAIN_NAME.fullmatch(name):
        return False
    # A pattern such as lan* uses the name too.
    stems = "|".join(name[:length] for length in range(1, len(name) + 1))
    use = f"^([^#]*[^[:alnum:]#])?({name}([^[:alnum:]]|$)|({stems})[*?+[])"
    said = run_script(shell, "look for uses of a name", _SCRIPT, name, use, path, root=True)
    offered = dict(re.findall(r"^E:ID_NET_NAME_(\w+)=(.*)", said, re.MULTILINE))
    natural = offered.get("ONBOARD") or offered.get("SLOT") or offered.get("PATH")
    return name == natural or "unused" in said.split("\n")


def _name_given(shell: Shell, kind: str, path: str, line: str) -> str | None:
    if kind == "udev":
        assigned = re.findall(r'([\w{}]+)\s*[+:]?=\s*"([^"]*)"', line)
        only_names = [key for key, _ in assigned] == ["NAME"] and not line.endswith("\\")
        return assigned[0][1] if only_names else None
    if kind == "nameif":
        return line.split()[0]
    if kind == "networkd" and path.endswith(".link"):
        settings = read_ini(read_file(shell, path).text or "")
        link = {one.key: one.value for one in settings if one.section == "Link"}
        return link.get("Name") if link.keys() <= _NAMING_KEYS else None
    return None
