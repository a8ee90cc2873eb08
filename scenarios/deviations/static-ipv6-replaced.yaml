requirement: ipv6
effect: A static or stateful IPv6 address with ff:fe in the middle of its last 64 bits is taken for a
  SLAAC address, so the update replaces it with another from the subnet's pool.
way_round: Set fixed_ips back in a second request.
releases: ['2025.1', '2025.2', '2026.1', '2026.2']
