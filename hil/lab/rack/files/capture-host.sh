#!/bin/sh
# capture-host.sh FOLDER ADDRESS
# The capture host's SSH server. Run in a mount namespace of its own, it has this machine's programs
# and none of its accounts.
set -e
folder=$1 home=/run/capture-host

mkdir -p $home
mount -t tmpfs -o mode=755 home $home
install -d -m 755 $home/.ssh
install -m 644 "$folder/authorized_keys" $home/.ssh
for name in passwd group sudoers; do mount --bind "$folder/$name" "/etc/$name"; done
# A sysfs shows the interfaces of the namespace that mounted it.
umount --recursive --lazy /sys
mount -t sysfs capture /sys
exec dropbear -F -E -s -w -r "$folder/host-key" -P $home/pid -p "$2:22"
