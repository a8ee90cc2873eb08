"""Which DHCP client a guest runs, and starting one on a NIC that is plugged in later."""

import re

from hil.guest.script import NEEDS_ROOT, run_script
from hil.model import Mac
from hil.protocols import Shell

# Pid files are no guide: each distribution, and each release of CirrOS, puts them elsewhere.
_SURVEY = r"""
ip link show "$1" >/dev/null || exit
here=$(readlink /proc/self/ns/net)
for process in /proc/[0-9]*; do
    { read -r name <"$process/comm"; } 2>/dev/null || continue
    case $name in udhcpc|dhcpcd|dhclient|busybox) ;; *) continue ;; esac
    # A container's client has an eth0 of its own.
    there=$(readlink "$process/ns/net" 2>/dev/null)
    [ "${there:-$here}" = "$here" ] || continue
    echo "process $(tr '\0\n' '\t ' <"$process/cmdline")"
done
case $(nmcli -g IP4.ADDRESS,GENERAL.STATE,DHCP4.OPTION device show "$1" 2>/dev/null) in
    *ip_address*|*"getting IP"*) echo NetworkManager ;;
esac
index=$(ip -o link show "$1")
index=${index%%:*}
if [ -e "/run/systemd/netif/leases/$index" ] ||
    grep -qs ADMIN_STATE=configuring "/run/systemd/netif/links/$index"
then
    echo networkd
fi
"""
# Most guests configure a new NIC by themselves, so they get some seconds to do that first.
_WHEN_PLUGGED = """
mac=$1 grace=$2 patience=$3
has() { command -v "$1" >/dev/null; }
watch() {
    until link=$(ip -o link show | grep "link/ether $mac"); do
        [ $((patience -= 1)) -gt 0 ] || return
        sleep 1
    done
    name=${link#*: }
    name=${name%%[:@]*}
    ip link set "$name" up
    until ip -o addr show dev "$name" | grep " inet " | grep -qv " inet 169.254."; do
        [ $((grace -= 1)) -ge 0 ] || { ask "$name"; return; }
        sleep 1
    done
}
ask() {
    nmcli device connect "$1" && return
    if has cirros-dhcpc; then cirros-dhcpc up "$1"
    elif has dhcpcd; then dhcpcd "$1"
    elif has dhclient; then dhclient "$1"
    elif has udhcpc; then udhcpc -b -i "$1"
    else networkctl reconfigure "$1"
    fi
}
trap '' HUP
watch </dev/null >/dev/null 2>&1 &
"""
PLUG_PATIENCE = 600


def survey_clients(shell: Shell, interface_name: str) -> str:
    """List the DHCP clients that run in the guest, for `client_of`."""
    return run_script(shell, "find its DHCP client", _SURVEY, interface_name, root=True)


def renew_lease_when_plugged(shell: Shell, mac: str, grace: int = 10) -> None:
    """Leave a watcher that brings up the NIC with that MAC once it appears, and return at once.

    It outlives the connection, for a guest whose only NIC is about to be unplugged.
    """
    args = Mac(mac), str(grace), str(PLUG_PATIENCE)
    run_script(shell, "watch for its next NIC", NEEDS_ROOT + _WHEN_PLUGGED, *args, root=True)


def client_of(survey: str, interface: str) -> str | None:
    """The name of the interface's DHCPv4 client, if it has one."""
    lines = survey.split("\n")
    # A manager comes first, because it may run one of the other clients as its child.
    for manager in ("NetworkManager", "networkd"):
        if manager in lines:
            return manager
    commands = re.findall(r"^process (.*?)\t*$", survey, re.MULTILINE)
    found = [name for one in commands if (name := _client_in(one.split("\t"), interface))]
    # A client that names the interface is a better bet than dhcpcd, which may serve them all.
    return min(found, key=lambda name: name == "dhcpcd", default=None)


def _client_in(argv: list[str], interface: str) -> str | None:
    if argv[0].endswith("busybox"):
        argv = argv[1:]
    program = argv[0].rpartition("/")[2] if argv else ""
    if program == "udhcpc" and _udhcpc_interface(argv) == interface:
        return "udhcpc"
    if program == "dhclient" and "-6" not in argv and _dhclient_serves(argv, interface):
        return "dhclient"
    if program.startswith("dhcpcd") and _dhcpcd_serves(" ".join(argv), interface):
        return "dhcpcd"
    return None


def _udhcpc_interface(argv: list[str]) -> str:
    named = re.search(r"\s(?:-[abBCfnoqRSv]*i\s*|--interface[=\s])(\S+)", " ".join(argv))
    return named[1] if named else "eth0"


def _dhclient_serves(argv: list[str], interface: str) -> bool:
    with_value = r"\s(-[cdlps]f|-[Degps]|--(dad-wait-time|decline-wait-time|timeout))\s\S+"
    words = re.sub(with_value, "", " ".join(argv)).split()[1:]
    named = [word for word in words if not word.startswith("-")]
    return interface in named or not named


def _dhcpcd_serves(command: str, interface: str) -> bool:
    # From version 9 it shows a title such as "dhcpcd: eth0 [ip4]" in place of its arguments.
    title = re.match(r"dhcpcd: (\S+)", command)
    return not title or (title[1] in (interface, "[manager]", "[master]") and "[ip4]" in command)
