summary: The API and Ironic's API, with no server to swap.
parts: [neutron, ironic]
features: [ironic, fake-hardware]
