# The default scenario, with every setting at its default. Copy it to write your own.
version: 1
description: Replace a working NIC, keep the new one, and check everything.

baseline: true          # refuse a server that does not answer ping and SSH before the swap
update_cloud: true      # give Ironic the new MAC
workaround: true        # if Ironic cannot update a bound port: unbind, patch, rebind
cut_power: false        # cut the power of a server that has not shut down in time
flush_peer_arp: false   # always drop the peer's ARP entry, and not measure how long it stays stale
swap_back: false        # put the old NIC back after the checks
hold_on_failure: false  # leave a server that does not work as it is, in maintenance
pins: refuse            # a guest that its settings tie to the old MAC: refuse, unpin or ignore
announce: true          # tell the server's peers its new MAC, once it has its address
lock_instance: true     # lock the node's Nova instance, so that its user cannot switch it on
take_maintenance: false # work under someone else's maintenance, and leave it as it is
reboot_through_nova: false  # after the checks, have Nova reboot the instance and see it come back
mainboard: false        # the mainboard is replaced, and the BMC with it
accept: []              # doubts that refuse no server, as with --accept
skip_checks: []         # any of dhcp-lease, old-mac-refused, wire-mac, guest-mac
commands: {}            # your own checks, run in the server: {name: [program, argument]}

timeouts:               # seconds
  baseline: 90          # for the server to answer before the swap
  shutdown: 300         # for the operating system to power off
  power: 120            # for the BMC to carry out a power command
  swap: 86400           # for the swapper, who may be a technician
  cloud: 90             # for Ironic or Neutron to settle
  boot: 900             # from power-on until the server answers
  lease: 30             # for DHCP to follow the cloud, and for a started server to get a lease
  outage: 900           # for a BMC or a service that has gone away to come back
  revert: 900           # for the swapper to put the old NIC back
  rejoin: 60            # for a server that is found running to answer, before its restart
  hook: 300             # for the inventory's hook
