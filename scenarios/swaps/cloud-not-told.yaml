version: 1
description: >-
  A control that must fail: swap the NIC and tell nobody. If it passes, the checks prove nothing
  on this network.
update_cloud: false
