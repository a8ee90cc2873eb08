requirement: policy
effect: With the new policy defaults, the advsvc role may not update a MAC.
way_round: Use the service role.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
