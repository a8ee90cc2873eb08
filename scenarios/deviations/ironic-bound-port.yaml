requirement: nic-replacement
effect: Ironic sends the new MAC to a bound Neutron port without unbinding it first. Neutron answers
  409 and Ironic 500.
way_round: Clear binding:host_id on the Neutron port, patch the Ironic port, then restore the host.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
