requirement: address-pairs
severity: high
effect: 'An allowed address pair that took its MAC from the port keeps the old one: its traffic is
  blocked from the new MAC and still allowed from the old.'
affects: Ports with an allowed address pair that was given no MAC, as for keepalived.
workaround: Send the pair again, without a MAC, in the request that changes the port's MAC.
fix: None is released. Neutron must move such pairs when the port's MAC changes. The patch
  hil/lab/fixes/pair-keeps-old-mac.patch does that.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  openstack port create --network net --mac-address 02:00:5e:10:00:01 \
    --allowed-address ip-address=192.0.2.9 port
  openstack port set port --mac-address 02:00:5e:10:00:02
  openstack port show port -f value -c allowed_address_pairs    # 02:00:5e:10:00:01
