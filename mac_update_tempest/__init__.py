"""A Tempest plugin that proves a cloud updates port MAC addresses properly."""
