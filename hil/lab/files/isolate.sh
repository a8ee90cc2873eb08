# The first thing to run in a new lab's namespaces. Nothing here reaches the host.
# Usage: isolate.sh LAB_FOLDER
set -eu

# The folder may itself be under /run, which is about to be covered.
cd "$1"
mount -t proc proc /proc
mount -t tmpfs -o mode=755 lab /run
mkdir /run/lab /run/lock /run/netns /run/openvswitch /run/ovn /run/etc /run/etc/upper /run/etc/work
mount --no-canonicalize --bind . /run/lab
# A sysfs shows the interfaces of the namespace that mounted it.
umount --recursive --lazy /sys
mount -t sysfs lab /sys

mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work lab /etc
rm -f /etc/hosts /etc/resolv.conf
printf '127.0.0.1 localhost lab lab2\n::1 localhost\n' >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf

sh /run/lab/files/host.sh lab
