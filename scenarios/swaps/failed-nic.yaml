version: 1
description: >-
  Replace a NIC that no longer works. The server need not answer beforehand, and if it does not,
  nothing can look for pins in its settings.
baseline: false
flush_peer_arp: true
