requirement: address-pairs
severity: high
effect: A pair left on the old MAC makes the next bind fail with 400 InvalidVirtualMACAddress, after
  the host was stored. Nova reports it as 500.
affects: Ports on OVN with an allowed address pair that was given no MAC, as for keepalived.
workaround: Send the pair again, without a MAC, in the request that changes the port's MAC.
fix: None is released. It ends with the fix for pair-keeps-old-mac. The patch
  hil/lab/fixes/pair-keeps-old-mac.patch does that.
# Neutron 28.0.1 took the check over; 28.0.0 does not have it.
releases: ['2026.1', '2026.2']
backends: [ovn]
reproduce: |
  openstack network create net
  openstack subnet create --network net --subnet-range 192.0.2.0/24 subnet
  openstack port create --network net --allowed-address ip-address=192.0.2.9 port
  openstack port set port --mac-address 02:00:5e:10:00:02
  openstack port set port --host lab    # 400
