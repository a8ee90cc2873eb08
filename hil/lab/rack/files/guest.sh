#!/bin/sh
# guest.sh ROOT [ADDRESS]:PORT [MAC...]
# A NIC that has died is given as "dead".
# Process 1 of a namespace server. The guest's own init would load modules into the host's kernel.
set -e
exec < /dev/null
root=$1 listen=${2#:}
shift 2

# As on the QEMU servers' kernel command line: each NIC speaks in ARP for its own address only.
if [ $# -gt 1 ]; then
    echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore
    echo 2 > /proc/sys/net/ipv4/conf/all/arp_announce
fi

for directory in dev run tmp; do mount -t tmpfs -o mode=755 guest "$root/$directory"; done
chmod 1777 "$root/tmp"
for device in null zero urandom; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
done
ln -s /proc/1/fd/1 "$root/dev/console"
mount -t proc -o ro guest "$root/proc"
mount -t sysfs -o ro guest "$root/sys"

exec chroot "$root" /bin/busybox sh -ec '
    /bin/busybox --install -s
    export PATH=/bin:/sbin:/usr/bin:/usr/sbin
    hostname -F /etc/hostname
    slot=0
    for mac; do
        ip link set lo up
        ip link set eth$slot down
        if [ "$mac" != dead ]; then
            ip link set eth$slot address "$mac" up
            udhcpc -f -B -i eth$slot -p /var/run/udhcpc.eth$slot.pid \
                -s /etc/udhcpc/default.script -O mtu -T 1 -t 5 -A 1 > /dev/null 2>&1 &
        fi
        slot=$((slot + 1))
    done
    dropbear -F -E -s -p "$0" &
    wait $!
' "$listen" "$@"
