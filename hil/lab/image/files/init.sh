#!/bin/busybox sh
# Process 1 of the lab's guest, which lives in its initrd.
/bin/busybox --install -s
export PATH=/bin:/sbin:/usr/bin:/usr/sbin

load_modules() {
    for module in "/modules/$1"/*.ko; do
        case $module in
            # Open vSwitch's userspace datapath forwards unfinished checksums, which breaks TCP.
            *virtio_net.ko) insmod "$module" csum=0 gso=0 ;;
            *) insmod "$module" ;;
        esac
    done
}

# Nova hands over the key and the name on a CD-ROM. No metadata service is ever asked.
read_config_drive() {
    load_modules cdrom
    for _ in $(seq 100); do
        mount -t iso9660 -o ro /dev/sr0 /mnt 2>/dev/null && break
        sleep 0.1
    done
    metadata=/mnt/openstack/latest/meta_data.json
    grep -oE '(ssh-[a-z0-9]+|ecdsa-sha2-[a-z0-9]+) [A-Za-z0-9+/=]+' $metadata |
        sort -u >> /root/.ssh/authorized_keys
    grep -oE '"hostname": "[^".]+' $metadata | cut -d'"' -f4 > /etc/hostname
    umount /mnt
}

# A replugged NIC may get its old name, but never its old index.
serve_nics() {
    present=" "
    for device in /sys/class/net/eth*; do
        read -r index 2>/dev/null < "$device/ifindex" && present="$present$index "
    done
    for client in /run/clients/*; do
        [ -e "$client" ] || continue
        case $present in
            *" ${client##*/} "*) ;;
            *) kill -9 "$(cat "$client")" 2>/dev/null; rm "$client" ;;
        esac
    done
    for device in /sys/class/net/eth*; do
        read -r index 2>/dev/null < "$device/ifindex" || continue
        [ -e "/run/clients/$index" ] && continue
        name=${device##*/}
        ip link set "$name" up
        # -B asks for broadcast replies, which an observer on another switch port sees too.
        udhcpc -f -B -i "$name" -p "/var/run/udhcpc.$name.pid" -s /etc/udhcpc/default.script \
            -O mtu -T 1 -t 5 -A 1 > /dev/null 2>&1 &
        echo $! > "/run/clients/$index"
    done
}

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /run/clients
mount -t devpts devpts /dev/pts
load_modules base
grep -qs OpenStack /sys/class/dmi/id/sys_vendor && read_config_drive
[ -s /etc/hostname ] && hostname -F /etc/hostname
ip link set lo up
acpid
if [ -e /etc/dropbear/dropbear_ed25519_host_key ]; then dropbear -s; else dropbear -s -R; fi
echo "guest $(hostname) is up after $(cut -d' ' -f1 /proc/uptime) s"

while :; do
    serve_nics
    sleep 0.5
done
