# Hold the namespaces of a second host open, cabled to the first.
# Usage: second_host.sh NAME PID_FILE
set -eu

mount -t tmpfs "$1" /run/openvswitch
mount -t tmpfs "$1" /run/netns
umount --lazy /sys
mount -t sysfs "$1" /sys
sh /run/lab/files/host.sh "$1"
for cable in mgmt under; do
    ip link add "$cable" type veth peer name "$cable" netns 1
done
echo $$ >"$2.new"
mv "$2.new" "$2"
exec sleep infinity
