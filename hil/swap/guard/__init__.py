"""Look before touching. Nothing here changes the server or the cloud."""

from hil.swap.guard._rules import (
    Caution,
    free_to_use,
    opted_in,
    require_free,
    same_bmc,
    server_address,
)
from hil.swap.guard._survey import Finding, Level, Survey

__all__ = [
    "Caution",
    "Finding",
    "Level",
    "Survey",
    "free_to_use",
    "opted_in",
    "require_free",
    "same_bmc",
    "server_address",
]
