requirement: valid-unique
severity: medium
effect: A MAC in upper case, or with dashes, dots or no separator, is stored as sent. All but the
  upper-case one then get no lease and escape the duplicate check.
affects: Operators who copy a MAC from a label, a switch or a vendor's tool.
workaround: Send lower-case octets joined by colons.
fix: Upgrade to Neutron 29 (2026.2).
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1']
reproduce: |
  openstack network create net
  openstack port create --network net port
  openstack port set port --mac-address 02-00-5e-10-00-02
  openstack port show port -f value -c mac_address    # 02-00-5e-10-00-02
