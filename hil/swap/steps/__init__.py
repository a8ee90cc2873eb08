"""One file for each step. `hil.swap.procedures` puts them in order.

The functions here are released fronts for the engine.
"""

import importlib

from hil.swap import engine
from hil.swap.engine import NotWorking
from hil.swap.run import Run
from hil.swap.step import Procedure

__all__ = ["NotWorking", "go_back", "go_forward", "leave_maintenance"]


def go_forward(run: Run) -> None:
    engine.go_forward(run, _procedure_of(run))


def go_back(run: Run) -> None:
    engine.go_back(run, _procedure_of(run))


def leave_maintenance(run: Run) -> None:
    run.claims.leave_maintenance()


def _procedure_of(run: Run) -> Procedure:
    # The procedures are made of this package's modules, so they cannot be imported before it.
    return importlib.import_module("hil.swap.procedures").named(run.record.procedure)
