"""The installed tests, read from their source.

Importing them would load Tempest and its configuration. `check-uuid` already demands what this
needs: tests written in top-level classes, with literal arguments to their decorators.
"""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mac_update_tempest import evidence
from mac_update_tempest.report.model import TESTS_PACKAGE

PACKAGE = TESTS_PACKAGE
FOLDER = Path(__file__).parent.parent / "tests"

# What profiles are made of. A test is in the first part whose prefix its name has.
PARTS = {
    "ironic": ("api.ironic.", "Ironic API"),
    "neutron": ("api.", "Neutron API"),
    "baremetal": ("scenario.test_baremetal", "bare-metal"),
    "vm": ("scenario.test_vm", "VM"),
    "backend": ("scenario.", "backend"),
}


@dataclass(frozen=True)
class Case:
    name: str  # module.Class.method, below PACKAGE
    id: str  # the idempotent id, which survives a rename
    proves: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    summary: str = ""

    @property
    def part(self) -> str | None:
        return next((part for part, (at, _) in PARTS.items() if self.name.startswith(at)), None)

    @classmethod
    def from_test_id(cls, test_id: str) -> "Case":
        """Read `package.Class.method[tag,tag]`, as Tempest lists and reports a test."""
        name, _, rest = test_id.removeprefix(PACKAGE).partition("[")
        tags = rest.partition("]")[0].split(",")

        def tagged(prefix: str) -> tuple[str, ...]:
            return tuple(sorted(tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix)))

        identifier = next(iter(tagged("id-")), name)
        return cls(name, identifier, tagged(evidence.PROVES_TAG), tagged(evidence.NEEDS_TAG))


@functools.cache
def installed(folder: Path = FOLDER) -> tuple[Case, ...]:
    return tuple(case for path in sorted(folder.rglob("test*.py")) for case in _cases(folder, path))


def _cases(folder: Path, path: Path) -> Iterator[Case]:
    module = ".".join(path.relative_to(folder).with_suffix("").parts)
    for owner in _classes(path):
        for method in _body(owner, path.parent):
            if isinstance(method, ast.FunctionDef) and method.name.startswith("test"):
                name = f"{module}.{owner.name}.{method.name}"
                yield Case(
                    name=name,
                    id=next(iter(_arguments(method, "idempotent_id")), name),
                    proves=_arguments(method, "proves"),
                    needs=_arguments(method, "needs"),
                    summary=" ".join((ast.get_docstring(method) or "").split("\n\n")[0].split()),
                )


def _classes(path: Path) -> list[ast.ClassDef]:
    return [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.ClassDef)]


def _body(owner: ast.ClassDef, folder: Path) -> Iterator[ast.stmt]:
    """Its own statements, and those that it inherits from `cases/MODULE.py` as `MODULE.Cases`."""
    yield from owner.body
    for base in owner.bases:
        module, _, name = ast.unparse(base).rpartition(".")
        if name == "Cases":
            for parent in _classes(folder / "cases" / f"{module}.py"):
                yield from parent.body


def _arguments(method: ast.FunctionDef, decorator: str) -> tuple[str, ...]:
    calls = [
        call
        for call in method.decorator_list
        if isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] == decorator
    ]
    literals = (arg for call in calls for arg in call.args if isinstance(arg, ast.Constant))
    return tuple(sorted({str(literal.value) for literal in literals}))
