version: 1
description: Swap, check and swap back, so that a pipeline can repeat it with the same inventory.
swap_back: true
