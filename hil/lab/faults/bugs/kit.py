"""What a fault is written with."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SELECTED = "selected"
FIRED = "fired"
CRASHED = "crashed"

API_LAB = ("--nodes", "0")
API_SUITE = r"\.api\."


class Call:
    """One call of the function that a fault stands in for. `call["name"]` is an argument."""

    def __init__(
        self, original: Callable[..., Any], arguments: inspect.BoundArguments, name: str, log: Path
    ) -> None:
        self.original = original
        self._arguments = arguments
        self._name = name
        self._log = log
        self.passed_on: list[BaseException] = []

    def __getitem__(self, name: str) -> Any:
        return self._arguments.arguments[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._arguments.arguments[name] = value

    def proceed(self) -> Any:
        """Run the real function, with the arguments as they are now."""
        try:
            return self.original(*self._arguments.args, **self._arguments.kwargs)
        except Exception as error:
            self.passed_on.append(error)
            raise

    def fire(self) -> None:
        """Record that the service is now doing something that it would not have done."""
        with self._log.open("a") as log:
            log.write(self._name + "\n")


Body = Callable[[Call], Any]


@dataclass(frozen=True)
class Fault:
    name: str
    summary: str
    target: str  # "module:function" or "module:Class.method"
    body: Body
    tests: str  # a regular expression for the tests that are likeliest to catch it
    suite: str = API_SUITE  # and for all that may
    lab: Sequence[str] = API_LAB  # the options of `lab up` that it needs
    # Further functions that it stands in for, by target, such as one that takes notes for it.
    helpers: Mapping[str, Body] = field(default_factory=dict)


REGISTRY: dict[str, Fault] = {}


def register(new: Fault) -> None:
    if new.name in REGISTRY:
        raise ValueError(f"two faults are named {new.name}")
    REGISTRY[new.name] = new


def fault(
    target: str,
    tests: str,
    suite: str = API_SUITE,
    lab: Sequence[str] = API_LAB,
    helpers: Mapping[str, Body] | None = None,
) -> Callable[[Body], Body]:
    """Make the function a fault. Its name is the fault's, and its docstring the summary."""

    def decorate(body: Body) -> Body:
        summary = " ".join((body.__doc__ or "").split())
        name = body.__name__.replace("_", "-")
        register(Fault(name, summary, target, body, tests, suite, lab, helpers or {}))
        return body

    return decorate
