summary: The API, Ironic's API and a NIC swap, which may be virtual.
parts: [neutron, ironic, baremetal]
features: [ironic]
fidelity: virtual
