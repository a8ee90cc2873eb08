"""Our own patches for known deviations, applied to a private copy of the lab's services.

Each NAME.patch here cures the deviation of that name, and `git apply` takes it in a checkout of
the upstream release. The installed services, which all labs share, are never touched.
"""

import difflib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from hil.errors import HilError, InputError
from hil.lab import cache

# The release that the patches were written against.
RELEASE = "2026.2"
ALL = "all"
# A deviation that only follows from another, and the one whose patch cures both.
CURED_WITH = {"pair-blocks-rebind": "pair-keeps-old-mac"}

_APPLY_TIMEOUT = 60
_PATCHED_PACKAGE = re.compile(r"^\+\+\+ b/(\w+)/", re.MULTILINE)


def catalogue() -> Mapping[str, Path]:
    """Each patch by the name of its deviation."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.patch"))}


def choose(names: Sequence[str], release: str, sources: Collection[str] = ()) -> tuple[str, ...]:
    """The patches for what the user gave `--fix`. `sources` run from the user's own checkouts."""
    chosen = sorted({patch for name in names for patch in _patches_for(name)})
    if chosen and release != RELEASE:
        raise InputError(f"--fix has patches for OpenStack {RELEASE} only, and not for {release}")
    for name in chosen:
        if checkouts := sorted(_packages([name]).intersection(sources)):
            raise InputError(
                f"--fix {name} cannot change your checkout of {checkouts[0]}; "
                f"run this there instead: git apply {catalogue()[name]}"
            )
    return tuple(chosen)


def patched_packages(
    names: Sequence[str], venv: Path, progress: Callable[[str], None]
) -> list[Path]:
    """A patched copy of each package that these fixes change. It is made once, and cached."""
    if not names:
        return []
    patches = [catalogue()[name] for name in names]

    def build(folder: Path) -> None:
        progress(f"patching a copy of {' and '.join(sorted(_packages(names)))} (once)")
        (installed,) = venv.glob("lib/*/site-packages")
        for package in _packages(names):
            shutil.copytree(installed / package, folder / package)
        for patch in patches:
            _apply(patch, folder)

    key = cache.digest(venv.name, *(patch.read_text() for patch in patches))
    copies = cache.ensure(cache.cache_folder("fixes") / key, build, _describe)
    return [copies / package for package in sorted(_packages(names))]


def _patches_for(name: str) -> list[str]:
    if name == ALL:
        return list(catalogue())
    known = [*catalogue(), *CURED_WITH]
    if name not in known:
        near = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {near[0]}?" if near else f"choose {ALL} or one of {', '.join(known)}"
        raise InputError(f"there is no fix named {name!r}; {hint}")
    return [CURED_WITH.get(name, name)]


def _packages(names: Sequence[str]) -> set[str]:
    texts = (catalogue()[name].read_text() for name in names)
    return {package for text in texts for package in _PATCHED_PACKAGE.findall(text)}


def _apply(patch: Path, folder: Path) -> None:
    # Inside a repository, as a home folder may be, git would skip these paths and say nothing.
    environment = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    try:
        subprocess.run(
            ["git", "apply", str(patch)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_APPLY_TIMEOUT,
            check=True,
        )
    except FileNotFoundError:
        raise InputError("--fix needs git; install the package of that name") from None
    except subprocess.SubprocessError as error:
        said = getattr(error, "stderr", None) or error
        raise HilError(f"the fix {patch.stem} does not apply: {said}".strip()) from None


def _describe(folder: Path) -> str:
    return " ".join(sorted(path.parent.name for path in folder.glob("*/__init__.py")))
