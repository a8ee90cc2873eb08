"""The order of the steps. It keeps a machine safe, so no scenario can change it."""

from hil.errors import InputError
from hil.swap.procedures.adopt import ADOPT
from hil.swap.procedures.replace import REPLACE
from hil.swap.step import Procedure


def named(name: str) -> Procedure:
    for procedure in (REPLACE, ADOPT):
        if procedure.name == name:
            return procedure
    raise InputError(f"the procedure {name!r} needs a newer mac-update")
