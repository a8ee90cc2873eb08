requirement: nic-replacement
severity: medium
effect: When a port that already names a host is attached to an idle node, Ironic gives it the NIC's
  MAC and then a random one, so the two services disagree.
affects: Whoever attaches a port that still names a host to a node that is not deployed.
workaround: Clear the port's binding:host_id before attaching it.
fix: None is released. Ironic must not reset the MAC that it has just set. The patch
  hil/lab/fixes/ironic-attach-resets-mac.patch does that.
releases: ['2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  vif=$(openstack port create --network net --host any port -f value -c id)
  node=$(openstack baremetal node create --driver fake-hardware -f value -c uuid)
  openstack baremetal port create --node $node 02:00:5e:10:00:01
  openstack baremetal node vif attach $node $vif
  openstack port show port -f value -c mac_address    # fa:16:3e
