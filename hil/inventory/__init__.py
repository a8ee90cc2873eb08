"""The file that describes a rack."""

from hil.inventory.reader import load, schema, ssh_access
from hil.inventory.writer import check_writable, write_macs

__all__ = ["check_writable", "load", "schema", "ssh_access", "write_macs"]
