requirement: update
effect: A request with a new MAC and fixed_ips entries that lack subnet_id ends in 500.
way_round: Give both subnet_id and ip_address, or leave fixed_ips out.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
