requirement: gratuitous-arp
effect: The cloud does not announce the new MAC, so peers of a silent guest are cut off until their
  ARP entries expire.
way_round: Have the guest announce itself, for example with arping -U.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
backends: [ovn, ovs, ovs-dvr]
reproduce: |
  tcpdump -n -e arp and ether src 02:00:5e:10:00:02    # on a peer; it shows no announcement
  openstack server remove port SERVER PORT    # a guest with a static address, which stays silent
  openstack port set PORT --mac-address 02:00:5e:10:00:02
  openstack server add port SERVER PORT
