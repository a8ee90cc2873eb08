"""REST clients that tempest.lib lacks."""
