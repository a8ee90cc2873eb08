# What a cloud must do when a port's MAC address changes. Every test names the ids that it proves.
update: >-
  Store the new MAC, keep the port's id, addresses (except SLAAC) and other attributes,
  and free the old MAC.
ip-never-free: Never let another port take the address during the update.
unbound-only: Accept the update only on a port that is unbound or whose binding failed.
compute-only: >-
  Accept the update only on a VM's or a server's port, or one without an owner, and refuse it on
  those of the network itself or of another service.
valid-unique: Refuse a MAC that is invalid or already on the network, and change nothing.
policy: >-
  By default let administrators and service roles update a MAC, but not the network's owner;
  obey an operator's own rule.
address-pairs: >-
  Move an allowed address pair that took its MAC from the port, and leave one with a MAC of its own.
dhcp: Lease the port's address to the new MAC, and offer nothing to the old one.
security-groups: Filter the new MAC by the port's rules and anti-spoofing, and drop the old one.
ipv6: >-
  Derive SLAAC and link-local addresses from the new MAC, keep stateful addresses,
  and update the AAAA record.
gratuitous-arp: Announce the new MAC to the port's peers with a gratuitous ARP.
l2pop: Give other hosts forwarding entries for the new MAC, and leave none for the old one.
dvr: Update the ARP entries of all distributed routers on the network.
notifications: Emit the ordinary port update notifications unchanged, and no others.
cost: >-
  Take about as long as an update of the IP address, both to answer and to reach the backend and
  every distributed router.
vm: Keep a VM reachable at its address.
nic-replacement: Keep an Ironic server reachable at its address after its NIC is replaced.
ironic-policy: >-
  Let the system's members and the managers of a node's owner change a NIC's address, but no lessee,
  reader or stranger, and change no Neutron port that the caller cannot see.
