"""The file that describes a rack."""

from hil.inventory.reader import load

__all__ = ["load"]
