requirement: valid-unique
severity: medium
effect: Ironic refuses a MAC that another of its ports has, but only after Neutron has stored it,
  so the two services disagree.
affects: Operators who enter a MAC that another Ironic port already has.
workaround: Look the MAC up in Ironic and in Neutron before changing it.
fix: None is released. Ironic must check the MAC before it tells Neutron. The patch
  hil/lab/fixes/ironic-duplicate-splits.patch does that.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  vif=$(openstack port create --network net port -f value -c id)
  node=$(openstack baremetal node create --driver fake-hardware -f value -c uuid)
  nic=$(openstack baremetal port create --node $node 02:00:5e:10:00:01 -f value -c uuid)
  openstack baremetal node vif attach $node $vif
  openstack baremetal port create --node $node 02:00:5e:10:00:02
  openstack baremetal port set $nic --address 02:00:5e:10:00:02    # refused with 409, and yet:
  openstack port show port -f value -c mac_address    # 02:00:5e:10:00:02
