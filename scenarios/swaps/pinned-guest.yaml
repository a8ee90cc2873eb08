version: 1
description: >-
  Replace the card of a server whose settings name its MAC, as cloud-init's do. They are edited
  before the shutdown, and put back if the swap is undone.
pins: unpin
