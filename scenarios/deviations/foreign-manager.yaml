requirement: policy
effect: A project's manager may change the MAC of its port on another project's shared network (Neutron
  bug 2152115).
way_round: Upgrade Neutron.
releases: ['2025.1', '2025.2', '2026.1']
