requirement: nic-replacement
severity: medium
effect: Ironic refuses a request that breaks a port group's rule against standalone ports, but only
  after Neutron has stored the address in it, so the two services disagree.
affects: Operators who change an address and a bond in one request.
workaround: Send the address again, in a request of its own.
fix: None is released. Ironic must check the port group's rule before it tells Neutron. The patch
  hil/lab/fixes/ironic-bond-rule-splits.patch does that.
# For the releases between the first and the last, this is inferred, and was not run.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  vif=$(openstack port create --network net port -f value -c id)
  node=$(openstack baremetal node create --driver fake-hardware -f value -c uuid)
  bond=$(openstack baremetal port group create --node $node -f value -c uuid)
  openstack baremetal port create --node $node --port-group $bond 02:00:5e:10:00:01
  openstack baremetal node vif attach $node $vif
  change="--address 02:00:5e:10:00:02 --unsupport-standalone-ports"
  openstack baremetal port group set $bond $change    # refused with 409, and yet:
  openstack port show port -f value -c mac_address    # 02:00:5e:10:00:02
