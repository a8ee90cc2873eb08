requirement: update
severity: medium
effect: A request with a new MAC and fixed_ips entries that lack subnet_id ends in 500.
affects: Clients that send fixed_ips along with the MAC, as openstack port set --fixed-ip does.
workaround: Give both subnet_id and ip_address, or leave fixed_ips out.
fix: None is released. Neutron must not assume that each entry names a subnet. The patch
  hil/lab/fixes/fixed-ips-500.patch does that.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  openstack subnet create --network net --subnet-range 192.0.2.0/24 subnet
  openstack port create --network net port
  openstack port set port --mac-address 02:00:5e:10:00:02 \
    --no-fixed-ip --fixed-ip ip-address=192.0.2.9    # 500
