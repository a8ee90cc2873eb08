requirement: compute-only
severity: low
effect: Neutron accepts a new MAC on the port of any other service, such as a share server's, although
  the spec allows it only on compute ports.
affects: Services that own ports, and do not expect their MACs to change.
workaround: Look at a port's device_owner before you change its MAC.
fix: None is released. Neutron would have to name the owners that it accepts, and not those that it
  refuses. The patch hil/lab/fixes/any-owner-accepted.patch does that.
# It was run on 2026.2. For the others it was read in the source.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack network create net
  openstack port create --network net --device-owner manila:share port
  openstack port set port --mac-address 02:00:5e:10:00:02    # the spec has this refused
  openstack port show port -f value -c mac_address    # 02:00:5e:10:00:02
