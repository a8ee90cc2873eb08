requirement: policy
severity: low
effect: The manager of the project that owns a network may change the MACs of that project's ports on
  it, although the spec leaves the network's owner out.
affects: Clouds that give tenants the manager role, and rely on MACs staying as they were made.
workaround: Override the rule update_port:mac_address so that it admits only administrators and
  services.
fix: None is released, since Neutron grants the right on purpose. The patch
  hil/lab/fixes/manager-allowed.patch takes it away.
releases: ['2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack project create other
  openstack role add --project other --user $(openstack token issue -f value -c user_id) manager
  openstack --os-project-name other network create net
  openstack --os-project-name other port create --network net port
  openstack --os-project-name other port set port --mac-address 02:00:5e:10:00:02    # the spec has this refused
  openstack port show port -f value -c mac_address    # 02:00:5e:10:00:02
