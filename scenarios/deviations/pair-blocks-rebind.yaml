requirement: address-pairs
effect: A pair left on the old MAC makes the next bind fail with 400 InvalidVirtualMACAddress, after
  the host was stored. Nova reports it as 500.
way_round: Send the pair again, without a MAC, in the request that changes the port's MAC.
releases: ['2026.2']
backends: [ovn]
