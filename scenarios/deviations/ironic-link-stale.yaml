requirement: nic-replacement
severity: high
effect: Ironic stores a port's new local_link_connection, but the VIF's binding keeps the old one. So
  Neutron leaves the network on the old switch port, and never puts it on the new one.
affects: Deployed servers whose new card is cabled to another switch port, where Neutron configures
  the switches.
workaround: Detach the VIF from the node, and attach it again.
fix: None is released. Ironic must bind the VIF again when its link changes. The patch
  hil/lab/fixes/ironic-link-stale.patch does that.
# For the releases between the first and the last, this is inferred, and was not run.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack baremetal node maintenance set node-0    # a node whose VIF is bound
  nic=$(openstack baremetal port list --node node-0 -f value -c UUID)
  vif=$(openstack baremetal node vif list node-0 -f value -c ID)
  link="--local-link-connection switch_id=02:00:5e:10:00:09 --local-link-connection port_id=moved"
  openstack baremetal port set $nic $link
  openstack port show $vif -f value -c binding_profile | grep moved || echo old link    # old link
