"""A BMC that is reached over IPMI, with its serial console."""
