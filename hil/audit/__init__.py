"""Find where Ironic, Neutron, the BMCs and the guests disagree. Nothing here changes anything."""
