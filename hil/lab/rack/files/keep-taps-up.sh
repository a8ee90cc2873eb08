#!/bin/sh
# Set a tap up again when Open vSwitch has set it down by mistake.
#
# To make a new port promiscuous, Open vSwitch's userspace datapath writes back all the flags
# that it read when it opened the device. If libvirt or os-vif set a VM's tap up in between, that
# is undone, and the VM has no network. It shows as one event in which UP goes and PROMISC comes.

# The taps that were last seen up and not yet promiscuous, each as /INDEX:
exposed=

ip -oneline monitor link | while read -r index name flags _; do
    case $name in tap*:) ;; *) continue ;; esac

    was_exposed=false
    case $exposed in
    */"$index"*) was_exposed=true exposed=${exposed%%/"$index"*}${exposed#*/"$index"} ;;
    esac

    case $flags in
    *PROMISC*,UP*) ;;
    *,UP*) exposed=$exposed/$index ;;
    *PROMISC*) if $was_exposed; then ip link set "${name%:}" up; fi ;;
    esac
done
