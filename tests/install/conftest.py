import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of the checkout, so that a build neither leaves nor finds anything in it."""
    copy = tmp_path_factory.mktemp("build") / "source"
    leftovers = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, copy, ignore=leftovers)


@pytest.fixture(scope="session")
def wheel(source):
    """The wheel, built from the source distribution as a release would be."""
    subprocess.run([find_uv_bin(), "--quiet", "build", source], check=True, timeout=300)
    return next(source.glob("dist/*.whl"))
