requirement: ironic-policy
severity: medium
effect: Before it changes a port, Ironic looks the node's cleaning network up with the caller's token.
  If Neutron hides that network from the node's owner, Ironic answers 400 to a change that its policy allows.
affects: Managers of a project that owns nodes, where the cleaning or provisioning network is private.
workaround: Make the change with a system-scoped token.
fix: None is released. Ironic must look those networks up with its own credentials. The patch
  hil/lab/fixes/ironic-owner-refused.patch does that.
# For the releases between the first and the last, this is inferred, and was not run.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack project create owner
  grant="--project owner --user $(openstack token issue -f value -c user_id)"
  net=$(openstack network create cleaning -f value -c id)
  owner="openstack --os-project-name owner baremetal"
  openstack role add $grant admin    # only to enrol the project's own node
  node=$($owner node create --driver fake-hardware --driver-info cleaning_network=$net -f value -c uuid)
  nic=$($owner port create --node $node 02:00:5e:10:00:01 -f value -c uuid)
  openstack role add $grant manager
  openstack role remove $grant admin
  $owner port set $nic --address 02:00:5e:10:00:02    # was not found
