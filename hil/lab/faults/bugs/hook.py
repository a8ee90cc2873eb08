"""Inside a service: wrap each fault's target as its module is imported.

A wrapper asks at every call which fault is selected, so switching needs no restart.
"""

import dataclasses
import functools
import importlib.machinery
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from . import mutation
from .kit import CRASHED, FIRED, SELECTED, Call, Fault

# A fault that raises one of these by itself is broken, and a test that then fails proves nothing.
MISTAKES = (AttributeError, ImportError, LookupError, NameError, TypeError)


def install(faults: Mapping[str, Fault], directory: str) -> None:
    sys.meta_path.insert(0, _Finder(faults, Path(directory)))


class _Finder:
    def __init__(self, faults: Mapping[str, Fault], directory: Path) -> None:
        self._directory = directory
        # {module: {attribute: {name: fault}}}
        self._targets: dict[str, dict[str, dict[str, Fault]]] = {}
        for fault in faults.values():
            for target, body in {**fault.helpers, fault.target: fault.body}.items():
                module, _, attribute = target.partition(":")
                wrapped = self._targets.setdefault(module, {}).setdefault(attribute, {})
                wrapped[fault.name] = dataclasses.replace(fault, body=body)

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        mutable = name in mutation.MODULES and (self._directory / mutation.FOLDER).exists()
        if name not in self._targets and not mutable:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is not None:
            if mutable:
                entries = mutation.MODULES[name]
                spec.loader = mutation.Loader(name, spec.origin, self._directory, entries)
            execute = spec.loader.exec_module

            def execute_and_wrap(module: ModuleType) -> None:
                execute(module)
                for attribute, faults in self._targets.get(name, {}).items():
                    self._wrap(module, attribute, faults)

            spec.loader.exec_module = execute_and_wrap
        return spec

    def _wrap(self, module: ModuleType, attribute: str, faults: Mapping[str, Fault]) -> None:
        *parents, name = attribute.split(".")
        try:
            owner = functools.reduce(getattr, parents, module)
            found = inspect.getattr_static(owner, name)
        except AttributeError:
            # This release has no such function. Its faults never fire, and the score says so.
            return
        if isinstance(found, staticmethod | classmethod):
            setattr(owner, name, type(found)(self._switch(found.__func__, faults)))
        else:
            setattr(owner, name, self._switch(found, faults))

    def _switch(self, original: Callable[..., Any], faults: Mapping[str, Fault]) -> Any:
        @functools.wraps(original)
        def switch(*args: Any, **kwargs: Any) -> Any:
            fault = faults.get((self._directory / SELECTED).read_text())
            if fault is None:
                return original(*args, **kwargs)
            call = None
            try:
                arguments = inspect.signature(original).bind(*args, **kwargs)
                arguments.apply_defaults()
                call = Call(original, arguments, fault.name, self._directory / FIRED)
                return fault.body(call)
            except MISTAKES as error:
                if call is None or error not in call.passed_on:
                    (self._directory / CRASHED).write_text(traceback.format_exc())
                raise

        return switch
