summary: Neutron's API. The cloud needs only Keystone and Neutron.
parts: [neutron]
