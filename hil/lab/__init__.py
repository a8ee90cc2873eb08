"""The embedded lab: unpatched OpenStack services and a virtual rack, in private namespaces."""
