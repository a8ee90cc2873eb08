#!/bin/sh
# libvirtd.sh SOCKETS kvm|tcg
# Run in a mount namespace of its own, it sees no other libvirtd's files and leaves none behind.
set -e
state=$1
mkdir -p "$state/etc" "$state/work" "$state/run" /run/libvirt
mount -t overlay rack -o "lowerdir=/etc,upperdir=$state/etc,workdir=$state/work" /etc
mount --bind "$state/run" /run/libvirt
# The lab's own files may be under these, so a directory that libvirt has is covered alone.
for directory in /var/lib /var/log /var/cache; do
    [ -d $directory/libvirt ] && directory=$directory/libvirt
    mount -t tmpfs rack $directory
done
# A fresh sysfs has no cgroup tree to meddle with.
umount --recursive --lazy /sys
mount -t sysfs rack /sys

# A smaller /dev. While libvirtd sees a KVM that does not work, it probes QEMU at every request.
devices="null zero full random urandom tty net/tun"
if [ "$2" = kvm ]; then devices="$devices kvm"; fi
mkdir -p "$state/dev"
mount -t tmpfs rack "$state/dev"
mkdir "$state/dev/net"
for device in $devices; do
    touch "$state/dev/$device"
    mount --bind "/dev/$device" "$state/dev/$device"
done
# Nova gives each VM's console a terminal, and reads no console whose terminal it cannot see.
mkdir "$state/dev/pts"
mount --bind /dev/pts "$state/dev/pts"
ln -s pts/ptmx "$state/dev/ptmx"
mount --rbind "$state/dev" /dev

# Debian's build looks these up even when it is told to run QEMU as root.
grep -q ^libvirt-qemu: /etc/passwd || echo 'libvirt-qemu:x:64055:64055::/:/bin/false' >> /etc/passwd
grep -q ^libvirt-qemu: /etc/group || echo 'libvirt-qemu:x:64055:' >> /etc/group
grep -q ^kvm: /etc/group || echo 'kvm:x:64056:' >> /etc/group

rm -rf /etc/libvirt
mkdir /etc/libvirt
cat > /etc/libvirt/qemu.conf <<END
user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
dynamic_ownership = 0
remember_owner = 0
stdio_handler = "file"
END
cat > /etc/libvirt/libvirtd.conf <<END
unix_sock_dir = "$state"
auth_unix_rw = "none"
auth_unix_ro = "none"
END
exec libvirtd --pid-file "$state/libvirtd.pid"
