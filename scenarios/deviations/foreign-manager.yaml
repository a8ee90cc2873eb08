requirement: policy
severity: high
effect: A project's manager may change the MAC of its port on another project's shared network (Neutron
  bug 2152115).
affects: Clouds with shared networks that give tenants the manager role.
workaround: Override the rule update_port:mac_address so that it admits only administrators and
  services.
fix: Upgrade to Neutron 29 (2026.2). The point releases 26.0.6, 27.0.4 and 28.0.2 have its rule too.
releases: ['2024.2', '2025.1', '2025.2', '2026.1']
fixed_in: {'2025.1': Neutron 26.0.6, '2025.2': Neutron 27.0.4, '2026.1': Neutron 28.0.2}
reproduce: |
  openstack project create other
  openstack role add --project other --user $(openstack token issue -f value -c user_id) manager
  openstack network create --share net
  openstack --os-project-name other port create --network net port
  openstack --os-project-name other port set port --mac-address 02:00:5e:10:00:02
  openstack port show port -f value -c mac_address    # 02:00:5e:10:00:02
