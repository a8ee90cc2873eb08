#!/bin/sh
# Set a VM's tap up whenever it is seen down.
#
# To make a new port promiscuous, Open vSwitch's userspace datapath writes back all the flags
# that it read when it opened the device. If libvirt set the tap up in between, that is undone,
# and the VM has no network.
NET_ADDR_SET=3

# Libvirt gives its taps a MAC that starts with fe. So does the kernel for one new tap in 64, at
# random, and an event may be older than the tap's MAC. The device itself is therefore asked.
is_libvirts() {
    read -r origin < "/sys/class/net/$1/addr_assign_type" && [ "$origin" = $NET_ADDR_SET ] &&
        grep -q ^fe: "/sys/class/net/$1/address"
}

ip -oneline monitor link | while read -r _ name details; do
    case "$name $details" in
        tap????????-??:*" state DOWN "*" link/ether fe:"*)
            is_libvirts "${name%:}" && ip link set "${name%:}" up ;;
    esac
done
