"""Neutron's API tests.

They are one class because each class needs accounts, a network
and ports of its own, which cost as much as several tests do.
"""

from mac_update_tempest.tests.api.cases import addresses, binding, policy, update, validation


class MacUpdateTest(update.Cases, addresses.Cases, binding.Cases, validation.Cases, policy.Cases):
    credentials = ["primary", "admin"]
