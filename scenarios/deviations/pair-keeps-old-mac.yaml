requirement: address-pairs
effect: 'An allowed address pair that took its MAC from the port keeps the old one: its traffic is
  blocked from the new MAC and still allowed from the old.'
way_round: Send the pair again, without a MAC, in the request that changes the port's MAC.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
