"""The lab's virtual rack: servers, their BMCs, and their cables."""

from typing import TYPE_CHECKING

from hil.lab.rack.options import RackOptions, add_arguments, required_tools

if TYPE_CHECKING:
    from hil.lab.rack.rack import Rack
else:

    def __getattr__(name):
        # A swap runs this package's commands several times, and they need none of Rack's imports.
        if name != "Rack":
            raise AttributeError(name)
        from hil.lab.rack.rack import Rack

        return Rack


__all__ = ["Rack", "RackOptions", "add_arguments", "required_tools"]
