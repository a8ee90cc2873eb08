# Set up one of the lab's hosts, in its own network and UTS namespaces.
# Usage: host.sh NAME
set -eu

echo "$1" >/proc/sys/kernel/hostname
ip link set lo up
# The kernel also sees the frames on the taps that Open vSwitch reads. Left alone it would answer
# them, and guests would get past the switch.
echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter
