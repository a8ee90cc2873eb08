requirement: update
severity: medium
effect: A port that is plugged in again just after its update can stay DOWN, although it carries traffic.
  The DHCP agent and the switch agent both report it, and Neutron loses two reports that overlap.
affects: Clouds with ML2/OVS and the DHCP agent, now and then.
workaround: Change anything on the port, such as its name. The agents then report it again.
fix: None is released. Neutron must commit one report before it looks for the other. The patch
  hil/lab/fixes/reports-lost.patch does that.
# It was run on 2026.2. For the others it was read in the source.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
backends: [ovs, ovs-dvr]
reproduce: |
  openstack network create net
  openstack subnet create --network net --subnet-range 192.0.2.0/24 subnet
  port=$(openstack port create --network net --host $(hostname) --device-owner compute:nova \
      -f value -c id port)
  timeout 60 sh -c 'while mariadb neutron -e "select * from provisioningblocks" | grep DHCP; \
      do sleep 1; done'
  mariadb neutron -e "create trigger slow after delete on provisioningblocks for each row \
      set @slept = sleep(if(old.entity = 'DHCP', 20, 0))"    # so that the reports overlap
  openstack port set port --fixed-ip ip-address=192.0.2.50    # awaits DHCP, as a new MAC does
  timeout 60 sh -c 'until mariadb -e "show processlist" | grep "User sleep"; do sleep 1; done'
  ovs-vsctl add-port br-int nic -- set interface nic type=internal external_ids:iface-id=$port \
      external_ids:attached-mac=$(openstack port show -f value -c mac_address port)
  timeout 60 sh -c 'until openstack port show port | grep -q ACTIVE; do sleep 1; done'; \
      openstack port show -f value -c status port    # DOWN
