#!/bin/sh
# Run by udhcpc, which passes the lease in the environment.
case $1 in
    deconfig)
        ip -4 address flush dev "$interface"
        ;;
    bound | renew)
        [ -n "$mtu" ] && ip link set "$interface" mtu "$mtu"
        ip address add "$ip/$mask" dev "$interface" 2>/dev/null
        [ -n "$router" ] && ip route add default via "${router%% *}" dev "$interface" 2>/dev/null
        for server in $dns; do echo "nameserver $server"; done > /etc/resolv.conf
        printf 'ADDRESS=%s\nSERVER_ADDRESS=%s\n' "$ip" "$serverid" > "/run/udhcpc.$interface.lease"
        echo "$interface $(cat "/sys/class/net/$interface/address") leased $ip" >> /dev/console
        [ -e /etc/announce ] && arping -q -U -c 1 -I "$interface" "$ip"
        ;;
esac
exit 0
