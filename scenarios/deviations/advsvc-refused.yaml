requirement: policy
effect: With the new policy defaults, the advsvc role may not update a MAC.
way_round: Use the service role.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  openstack port create --network net port
  openstack project create other
  openstack role add --project other --user $(openstack token issue -f value -c user_id) advsvc
  id=$(openstack port show port -f value -c id)
  openstack --os-project-name other port set $id --mac-address 02:00:5e:10:00:02    # No Port found
