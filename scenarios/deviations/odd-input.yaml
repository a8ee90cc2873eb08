requirement: valid-unique
severity: low
effect: An eight-octet address, a list or an object ends in 500, and an integer or true is stored
  as a MAC.
affects: Clients that send something other than a six-octet address as text.
workaround: Validate the address before sending it.
fix: None is released. Neutron must refuse such a value with 400. The patch
  hil/lab/fixes/odd-input.patch does that.
releases: ['2026.2']
reproduce: |
  openstack network create net
  openstack port create --network net port
  openstack port set port --mac-address 02:00:5e:ff:fe:10:00:02    # 500
