#!/bin/busybox sh
# The Debian guest's initrd. It loads the drivers, mounts the disk and starts systemd.
set -e
/bin/busybox mkdir -p /sbin /disk
/bin/busybox --install -s
mount -t devtmpfs devtmpfs /dev
for module in /modules/base/*.ko /modules/disk/*.ko /modules/bond/*.ko \
    /modules/cdrom/*-cdrom.ko /modules/cdrom/*-isofs.ko; do
    case $module in
        # Open vSwitch's userspace datapath forwards unfinished checksums, which breaks TCP.
        *virtio_net.ko) insmod "$module" csum=0 gso=0 ;;
        *bonding.ko) insmod "$module" max_bonds=0 ;;
        *) insmod "$module" ;;
    esac
done
mount -t ext4 -o noatime /dev/vda /disk

# All servers share one image. Each gets its keys at its first start, as from an installer.
if [ ! -e /disk/etc/ssh/ssh_host_ed25519_key ]; then
    home=/disk/root
    if [ -e /user ]; then
        chroot /disk /usr/sbin/useradd --create-home --password '*' "$(cat /user)"
        chmod 440 /sudoers
        cp /sudoers /disk/etc/sudoers.d/lab
        home=/disk/home/$(cat /user)
    fi
    chmod 644 /login-key
    chmod 600 /host-key
    mkdir -p "$home/.ssh"
    cp /login-key "$home/.ssh/authorized_keys"
    cp /host-key /disk/etc/ssh/ssh_host_ed25519_key
    sync
fi
umount /dev
exec switch_root /disk /sbin/init
