# Mutants that change nothing of which the spec speaks, each with its reason. Model-labelled.
version: 1
mutants:
  mutant:__init__:drop:311f54: >-
    Only a subnet's own details read this copy of its gateway, and a port's update asks for none.
  mutant:_check_mac_update_allowed:swap:3d175b: >-
    The refusal's message names the old MAC twice. Its status and type stay as they were.
  mutant:_generate_ips:invert:e003e9: >-
    It changes only how many free addresses the random choice is made from.
  mutant:_get_changed_ips_for_port:swap:991097: >-
    Only the subnet of an address that is kept is read afterwards, and both entries have the same.
  mutant:update_port:drop:38e68b: >-
    The call just before has expired the port's addresses already, and the port has none.
  mutant:update_port:swap:d38ab3: >-
    At that point the updated port still has the original's address pairs.
  mutant:update_port_with_ips:invert:2a4fc2: >-
    It guards a roll-back that Neutron's own IPAM driver declines, since the transaction does it.
  mutant:_check_mac_update_allowed:swap:c7e470: >-
    The refusal's message names the new MAC twice. Its status and type stay as they were.
  mutant:_validate_allowed_address_pairs:drop:7f476a: >-
    The database refuses the same duplicate, and Neutron then raises the same error.
  mutant:_commit_port_binding:swap:76110d: >-
    It takes the port's id from the original, and the id is the same.
  mutant:update_port:swap:58de91: >-
    It changes only what IPAM's update returns, and the one caller discards that.
  mutant:_make_subnet_dict:drop:c49c70: >-
    IPAM reads the pools from its own tables. Nothing in a port's update reads this copy.
  mutant:_make_subnet_dict:drop:0fbb83: >-
    Only a subnet's own update reads its name servers from this copy.
  mutant:_make_subnet_dict:invert:79e823: >-
    A subnet's gateway is read when a subnet or a router changes, and not in a port's update.
