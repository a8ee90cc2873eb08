version: 1
description: >-
  Replace a NIC that no longer works. The server need not answer beforehand, so pin its host key
  in the inventory.
baseline: false
flush_peer_arp: true
