requirement: nic-replacement
severity: high
effect: Ironic sends the new MAC to a bound Neutron port without unbinding it first. Neutron answers
  409 and Ironic 500.
affects: Everyone who replaces the NIC of a deployed server whose port is bound.
workaround: Clear binding:host_id on the Neutron port, patch the Ironic port, then restore the host.
fix: None is released. Ironic must unbind the port, update it and bind it again. The patch
  hil/lab/fixes/ironic-bound-port.patch does that.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack baremetal node maintenance set node-0    # a node whose VIF is bound
  nic=$(openstack baremetal port list --node node-0 -f value -c UUID)
  openstack baremetal port set $nic --address 02:00:5e:10:00:02    # Update MAC address on port
