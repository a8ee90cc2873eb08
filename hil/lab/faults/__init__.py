"""Named bugs, injected into the lab's real services to show that the tests catch them.

A lab's fault folder holds what its services load (site/), the fault that is switched on (selected),
and what that fault has done since (fired, crashed).
"""

import difflib
from collections.abc import Mapping
from pathlib import Path

from hil.errors import InputError
from hil.lab.faults import bugs
from hil.lab.faults.bugs import mutation
from hil.lab.faults.bugs.kit import CRASHED, FIRED, SELECTED, Fault

# The services have environments of their own, without this project in them.
PACKAGE_IN_SERVICES = "mac_update_bugs"
SITECUSTOMIZE = f"""\
from {PACKAGE_IN_SERVICES} import catalogue, hook

hook.install(catalogue(), {{directory!r}})
"""


def catalogue() -> Mapping[str, Fault]:
    """Every fault, by its name."""
    return bugs.catalogue()


def find(name: str) -> Fault:
    """The fault of that name, or an error that suggests a similar one."""
    if name not in catalogue():
        near = difflib.get_close_matches(name, catalogue(), n=1)
        hint = f"did you mean {near[0]}?" if near else "see: mac-update faults list"
        raise InputError(f"there is no fault named {name!r}; {hint}")
    return catalogue()[name]


def environment(directory: Path) -> dict[str, str]:
    """Variables that make a Python service obey `select`."""
    site = directory.absolute() / "site"
    site.mkdir(parents=True, exist_ok=True)
    link = site / PACKAGE_IN_SERVICES
    link.unlink(missing_ok=True)
    link.symlink_to(Path(bugs.__file__).parent)
    (site / "sitecustomize.py").write_text(SITECUSTOMIZE.format(directory=str(site.parent)))
    return {"PYTHONPATH": str(site)}


def select(directory: Path, name: str | None) -> None:
    """Switch to that fault, those mutants (with spaces between) or none, from the next call on."""
    if name is not None and not name.startswith(mutation.PREFIX):
        find(name)
    draft = directory / f"{SELECTED}.new"
    draft.write_text(name or "")
    draft.replace(directory / SELECTED)
    for record in (FIRED, CRASHED):
        (directory / record).unlink(missing_ok=True)


def has_fired(directory: Path, name: str) -> bool:
    """Whether that fault has changed what a service did since it was selected."""
    return name in _read(directory / FIRED).split()


def crash(directory: Path) -> str:
    """The traceback of a mistake in the selected fault's own code, if it made one."""
    return _read(directory / CRASHED)


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
