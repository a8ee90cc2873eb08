requirement: unbound-only
severity: medium
effect: On a busy cloud an agent's late report can mark a port ACTIVE just after it was unbound. l2pop
  then refuses its new MAC with 400.
affects: Clouds with ML2/OVS and l2population, when the agents are slow to report.
workaround: Set binding:host_id to any name and clear it again, which resets the status.
fix: None is released. l2pop must look at the binding, and not at the status alone. The patch
  hil/lab/fixes/l2pop-left-active.patch does that.
# For 2024.1 and 2024.2 this was read in the source, and not run.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
backends: [ovs, ovs-dvr]
reproduce: |
  openstack network create net
  openstack port create --network net port
  mariadb neutron -e "update ports set status = 'ACTIVE' where name = 'port'"    # as the report does
  openstack port set port --mac-address 02:00:5e:10:00:02    # mac_address of ACTIVE port
