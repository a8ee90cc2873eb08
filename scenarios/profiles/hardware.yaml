summary: As baremetal, with a swap that is not virtual.
parts: [neutron, ironic, baremetal]
features: [ironic]
fidelity: firmware
