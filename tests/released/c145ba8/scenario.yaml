version: 1
description: Every key of a scenario, each with a value that is not its default.
baseline: false
update_cloud: false
workaround: false
cut_power: true
flush_peer_arp: true
swap_back: true
hold_on_failure: true
pins: unpin
announce: false
lock_instance: false
take_maintenance: true
reboot_through_nova: true
skip_checks: [dhcp-lease, old-mac-refused, wire-mac, guest-mac]
commands:
  storage: [test, -d, /srv/data]
timeouts:
  {baseline: 1, shutdown: 2, power: 3, swap: 4, cloud: 5, boot: 6, lease: 7.5, outage: 8, revert: 9, rejoin: 10}
