"""Look before touching. Nothing here changes the server or the cloud."""

from hil.swap.guard.rules import free_to_use, opted_in, same_bmc
from hil.swap.guard.survey import Finding, Level, Survey

__all__ = ["Finding", "Level", "Survey", "free_to_use", "opted_in", "same_bmc"]
