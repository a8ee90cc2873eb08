requirement: ipv6
severity: medium
effect: An NDP proxy keeps the SLAAC address of the old MAC. The router publishes an address that the
  port no longer has, and the server cannot be reached from outside at its new one.
affects: Ports whose SLAAC address a router publishes through an NDP proxy.
workaround: Delete the proxy, and create one for the new address.
fix: None is released. Neutron must move such a proxy when the port's MAC changes. The patch
  hil/lab/fixes/ndp-proxy-stale.patch does that.
# Run on 2026.2. The plugin of 2024.1 does not hear of a port's update either.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
backends: [ovs, ovs-dvr]
reproduce: |
  openstack address scope create --ip-version 6 scope
  openstack subnet pool create --address-scope scope --pool-prefix 2001:db8::/48 pool
  openstack network create --external public
  openstack subnet create --network public --ip-version 6 --subnet-pool pool --no-dhcp \
    --subnet-range 2001:db8:0:1::/64 public
  openstack network create net
  openstack subnet create --network net --ip-version 6 --subnet-pool pool \
    --subnet-range 2001:db8::/64 --ipv6-address-mode slaac --ipv6-ra-mode slaac subnet
  openstack router create --external-gateway public --enable-ndp-proxy router
  openstack router add subnet router subnet
  openstack port create --network net --mac-address 02:00:5e:10:00:01 port
  openstack router ndp proxy create --port port --name proxy router
  openstack port set port --mac-address 02:00:5e:10:00:02
  openstack router ndp proxy show proxy -f value -c ip_address    # 2001:db8::5eff:fe10:1
