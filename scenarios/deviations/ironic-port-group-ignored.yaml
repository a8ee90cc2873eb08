requirement: nic-replacement
severity: medium
effect: Ironic reads a port's new port group only from the first operation of a request. After a new
  address it answers 200, and leaves the port where it was.
affects: Operators who enter a new card's address and its bond with one command.
workaround: Send the port group in a request of its own.
fix: None is released. Ironic must look at every operation. The patch
  hil/lab/fixes/ironic-port-group-ignored.patch does that.
# For the releases between the first and the last, this is inferred, and was not run.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  node=$(openstack baremetal node create --driver fake-hardware -f value -c uuid)
  bond=$(openstack baremetal port group create --node $node -f value -c uuid)
  nic=$(openstack baremetal port create --node $node 02:00:5e:10:00:01 -f value -c uuid)
  openstack baremetal port set $nic --address 02:00:5e:10:00:02 --port-group $bond
  openstack baremetal port show $nic -f value -c portgroup_uuid    # None
