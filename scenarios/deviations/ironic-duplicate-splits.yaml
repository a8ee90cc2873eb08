requirement: valid-unique
effect: Ironic refuses a MAC that another of its ports has, but only after Neutron has stored it,
  so the two services disagree.
way_round: Look the MAC up in Ironic and in Neutron before changing it.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
