"""Make the DHCP client that a guest really runs ask for its address again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hil.guest.script import NEEDS_ROOT, GuestError, run_script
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
    echo "${process#/proc/} $(tr '\0\n' '\t ' <"$process/cmdline")"
done
case $(nmcli -g IP4.ADDRESS,GENERAL.STATE,DHCP4.OPTION device show "$1" 2>/dev/null) in
    *ip_address*|*"getting IP"*) echo NetworkManager ;;
esac
index=$(ip -o link show "$1")
index=${index%%:*}
if [ -e "/run/systemd/netif/leases/$index" ]; then
    echo networkd renew
elif grep -q ADMIN_STATE=configuring "/run/systemd/netif/links/$index" 2>/dev/null; then
    echo networkd reconfigure
fi
"""
# dhclient takes no signal to renew. Killed, it leaves the address, and so our session, alone.
_RESTART = """
old=$1
shift
kill -KILL "$old" || exit
trap '' HUP
"$@" </dev/null >/dev/null 2>&1 &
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


@dataclass(frozen=True)
class Renewal:
    client: str
    script: str
    args: Sequence[str]


def renew_lease(shell: Shell, interface_name: str) -> str:
    """Ask for a renewal of the IPv4 lease, and return the client's name.

    The exchange follows in its own time: watch the wire, or the interface, for the result.
    """
    renewal = choose_renewal(survey_clients(shell, interface_name), interface_name)
    purpose = f"make {renewal.client} renew (which takes root, or sudo without a password)"
    run_script(shell, purpose, renewal.script, *renewal.args, root=True)
    return renewal.client


def survey_clients(shell: Shell, interface_name: str) -> str:
    return run_script(shell, "find its DHCP client", _SURVEY, interface_name, root=True)


def renew_lease_when_plugged(shell: Shell, mac: str, grace: int = 10) -> None:
    """Leave a watcher that brings up the NIC with that MAC once it appears, and return at once.

    It outlives the connection, for a guest whose only NIC is about to be unplugged.
    """
    args = Mac(mac), str(grace), str(PLUG_PATIENCE)
    run_script(shell, "watch for its next NIC", NEEDS_ROOT + _WHEN_PLUGGED, *args, root=True)


def choose_renewal(survey: str, interface: str) -> Renewal:
    lines = survey.split("\n")
    # A manager comes first, because it may run one of the other clients as its child.
    if "NetworkManager" in lines:
        return Renewal("NetworkManager", 'nmcli --wait 0 device connect "$1"', [interface])
    for verb in ("renew", "reconfigure"):
        if f"networkd {verb}" in lines:
            return Renewal("networkd", 'networkctl "$@"', [verb, interface])
    found = [renewal for line in lines if (renewal := _renewal_by_process(line, interface))]
    if not found:
        raise GuestError(
            f"no DHCP client runs on the guest's {interface}: "
            "looked for udhcpc, dhcpcd, dhclient, networkd and NetworkManager"
        )
    # A client that names the interface is a better bet than one that serves them all.
    return min(found, key=lambda renewal: renewal.client == "dhcpcd")


def _renewal_by_process(line: str, interface: str) -> Renewal | None:
    pid, _, command = line.partition(" ")
    argv = command.rstrip("\t").split("\t")
    if argv[0].endswith("busybox"):
        argv = argv[1:]
    if not argv or not re.fullmatch("[1-9][0-9]*", pid):
        return None
    program = argv[0].rpartition("/")[2]
    if program == "udhcpc" and _udhcpc_interface(argv) == interface:
        return Renewal("udhcpc", 'kill -USR1 "$1"', [pid])
    if program == "dhclient" and "-6" not in argv and _dhclient_serves(argv, interface):
        return Renewal("dhclient", _RESTART, [pid, *argv])
    if program.startswith("dhcpcd"):
        return _dhcpcd_renewal(" ".join(argv), interface)
    return None


def _udhcpc_interface(argv: list[str]) -> str:
    named = re.search(r"\s(?:-[abBCfnoqRSv]*i\s*|--interface[=\s])(\S+)", " ".join(argv))
    return named[1] if named else "eth0"


def _dhclient_serves(argv: list[str], interface: str) -> bool:
    with_value = r"\s(-[cdlps]f|-[Degps]|--(dad-wait-time|decline-wait-time|timeout))\s\S+"
    words = re.sub(with_value, "", " ".join(argv)).split()[1:]
    named = [word for word in words if not word.startswith("-")]
    return interface in named or not named


def _dhcpcd_renewal(command: str, interface: str) -> Renewal | None:
    # From version 9 it shows a title such as "dhcpcd: eth0 [ip4]" in place of its arguments.
    title = re.match(r"dhcpcd: (\S+)", command)
    if title and (title[1] not in (interface, "[manager]", "[master]") or "[ip4]" not in command):
        return None
    words = command.split()
    if interface not in words:
        # Without an interface this is a signal. With one it goes through the control socket,
        # where version 9.4 (CirrOS 0.6, Debian 12) drops all commands but the first in silence.
        return Renewal("dhcpcd", 'dhcpcd "$@"', ["--rebind"])
    # Started for one family, it has another pid file; asked wrongly, a second dhcpcd starts.
    family = ["-4"] if ("[ip6]" not in words if title else "-4" in words) else []
    return Renewal("dhcpcd", 'dhcpcd "$@"', [*family, "--rebind", interface])
