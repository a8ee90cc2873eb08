requirement: nic-replacement
effect: The node's boot file keeps the old MAC's name, so a server that boots from the network does
  not start.
way_round: None is known.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
