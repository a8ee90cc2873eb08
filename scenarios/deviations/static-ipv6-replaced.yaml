requirement: ipv6
severity: medium
effect: A static or stateful IPv6 address with ff:fe in the middle of its last 64 bits is taken for a
  SLAAC address, so the update replaces it with another from the subnet's pool.
affects: Ports whose static or stateful IPv6 address looks like one derived from a MAC.
workaround: Set fixed_ips back in a second request.
fix: None is released. Neutron must decide by the subnet's address mode, not by the address. The
  patch hil/lab/fixes/static-ipv6-replaced.patch does that.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  openstack subnet create --network net --ip-version 6 --subnet-range 2001:db8::/64 --no-dhcp \
    --allocation-pool start=2001:db8::99,end=2001:db8::99 subnet
  openstack port create --network net --fixed-ip ip-address=2001:db8::ff:fe00:7 port
  openstack port set port --mac-address 02:00:5e:10:00:02
  openstack port show port -f value -c fixed_ips    # 2001:db8::99
