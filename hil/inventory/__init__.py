"""The file that describes a rack."""

from hil.inventory._writer import check_writable, write_macs
from hil.inventory.reader import load, schema, ssh_access

__all__ = ["check_writable", "load", "schema", "ssh_access", "write_macs"]
