"""Tell the guest's neighbours its MAC, from inside the guest and with what it has."""

from hil.guest.links import Interface
from hil.guest.script import NEEDS_ROOT, GuestError, run_script
from hil.protocols import Shell

# For the guest's own Python, which may be as old as 3.4.
_PYTHON = r"""
import socket, sys
name, mac, address = sys.argv[1], bytes.fromhex(sys.argv[2].replace(":", "")), sys.argv[3]
if ":" in address:
    index = socket.if_nametoindex(name)
    link = socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
    link.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)
    link.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_LOOP, 0)
    link.bind((address, 0, 0, index))
    # Neighbours drop the routes through a router that does not say that it is one.
    router = int(open("/proc/sys/net/ipv6/conf/%s/forwarding" % name).read())
    advert = bytes([136, 0, 0, 0, 0xA0 if router else 0x20, 0, 0, 0])
    target = socket.inet_pton(socket.AF_INET6, address)
    link.sendto(advert + target + bytes([2, 1]) + mac, ("ff02::1", 0, 0, index))
else:
    own = socket.inet_aton(address)
    request = bytes([0, 1, 8, 0, 6, 4, 0, 1]) + mac + own + bytes(6) + own
    link = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
    link.sendto(request, (name, 0x0806, 0, 0, bytes([255] * 6)))
"""
_SCRIPT = """
program=$1 name=$2 mac=$3
shift 3
by_arping() {
    case $1 in *:*) return 1 ;; esac
    # Its status says whether someone answered, and nobody should.
    arping -U -c 1 -w 1 -I "$name" "$1" 2>&1 | grep -qE '^Sent [1-9]|^[1-9][0-9]* packets trans'
}
by_python() {
    for python in python3 /usr/libexec/platform-python; do
        $python -I -S -c "$program" "$name" "$mac" "$1" 2>/dev/null && return
    done
}
# With the knob on, the kernel announces all addresses when the MAC is set, even to what it is.
by_kernel() (
    knob=/proc/sys/net/$1/conf/$name/$2
    # Not `read`: it takes a byte at a time, and a knob gives nothing after its first.
    ip -o link show "$name" | grep -q "link/ether $mac" && was=$(cat "$knob") || exit
    trap '' HUP PIPE
    echo 1 >"$knob" && ip link set dev "$name" address "$mac"
    status=$?
    echo "$was" >"$knob"
    exit $status
)
left4= left6=
for address; do
    ip -o addr show dev "$name" | grep -v -e tentative -e dadfailed | grep -qF " $address/" ||
        continue
    if by_arping "$address" || by_python "$address"; then echo "$address"; continue; fi
    case $address in *:*) left6="$left6 $address" ;; *) left4="$left4 $address" ;; esac
done
[ -n "$left4" ] && by_kernel ipv4 arp_notify && echo $left4
# A link-local address alone is not worth troubling the driver for.
case $left6 in *" "[!f]*|*" f"[!e]*) by_kernel ipv6 ndisc_notify && echo $left6 ;; esac
true
"""


def announce(shell: Shell, interface: Interface) -> list[str]:
    """Send gratuitous ARP and unsolicited neighbour advertisements; return for which addresses."""
    if not interface.addresses:
        return []
    args = _PYTHON, interface.name, interface.mac, *interface.addresses
    purpose = f"announce the addresses of {interface.name}"
    sent = run_script(shell, purpose, NEEDS_ROOT + _SCRIPT, *args, root=True).split()
    announced = [address for address in interface.addresses if address in sent]
    if not announced:
        raise GuestError(f"the guest could not {purpose} with arping, Python or its kernel")
    return announced
