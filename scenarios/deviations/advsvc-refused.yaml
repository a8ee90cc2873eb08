requirement: policy
severity: low
effect: With the new policy defaults, the advsvc role may not update a MAC.
affects: Services that call Neutron with the advsvc role alone.
workaround: Use the service role. Keep advsvc beside it if your rule for the MAC names only that.
fix: None is released. Neutron's rule update_port:mac_address would have to admit the role. The
  patch hil/lab/fixes/advsvc-refused.patch does that.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  openstack port create --network net port
  openstack project create other
  openstack role add --project other --user $(openstack token issue -f value -c user_id) advsvc
  id=$(openstack port show port -f value -c id)
  openstack --os-project-name other port set $id --mac-address 02:00:5e:10:00:02    # No Port found
