"""The file that describes a rack."""

from hil.inventory.reader import load, schema, ssh_access

__all__ = ["load", "schema", "ssh_access"]
