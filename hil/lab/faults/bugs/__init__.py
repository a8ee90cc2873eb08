"""The catalogue of faults. Every module here is loaded.

This package also runs inside the services, under another name. So it imports only the standard
library, and itself by relative imports; a fault imports what it needs of a service in its body.
"""

import functools
import importlib
import pkgutil
from collections.abc import Mapping

from .kit import REGISTRY, Fault


@functools.cache
def catalogue() -> Mapping[str, Fault]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return dict(sorted(REGISTRY.items()))
