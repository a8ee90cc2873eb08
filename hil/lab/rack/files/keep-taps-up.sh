#!/bin/sh
# Set a VM's tap up whenever it is seen down.
#
# To make a new port promiscuous, Open vSwitch's userspace datapath writes back all the flags
# that it read when it opened the device. If libvirt set the tap up in between, that is undone,
# and the VM has no network. Libvirt's taps are those whose MAC starts with fe.
ip -oneline monitor link | while read -r _ name details; do
    case "$name $details" in
        tap????????-??:*" state DOWN "*" link/ether fe:"*) ip link set "${name%:}" up ;;
    esac
done
