summary: The API, and VMs that stay reachable. The cloud needs Nova too.
parts: [neutron, vm]
features: [nova, interface-attach]
