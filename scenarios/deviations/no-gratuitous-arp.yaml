requirement: gratuitous-arp
severity: low
effect: The cloud does not announce the new MAC, so peers of a silent guest are cut off until their
  ARP entries expire.
affects: Peers of a guest that has a static address and sends nothing after the change.
workaround: Have the guest announce itself, for example with arping -U.
fix: None is released. The backend must announce the new MAC when the port is bound again. The patch
  hil/lab/fixes/no-gratuitous-arp.patch does that.
# For 2024.1 and 2024.2 this is inferred from the later releases, and was not run.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
backends: [ovn, ovs, ovs-dvr]
reproduce: |
  tcpdump -n -e arp and ether src 02:00:5e:10:00:02    # on a peer; it shows no announcement
  openstack server remove port SERVER PORT    # a guest with a static address, which stays silent
  openstack port set PORT --mac-address 02:00:5e:10:00:02
  openstack server add port SERVER PORT
