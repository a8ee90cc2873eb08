version: 1
description: Every key of a version 1 scenario.
baseline: false
update_cloud: false
workaround: false
cut_power: true
flush_peer_arp: true
swap_back: true
hold_on_failure: true
skip_checks: [dhcp-lease, wire-mac]
commands:
  storage: [test, -d, /srv/data]
timeouts: {baseline: 1, shutdown: 2, power: 3, swap: 4, cloud: 5, boot: 6, lease: 7.5, outage: 8}
