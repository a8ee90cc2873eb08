"""A BMC that is reached over Redfish."""
