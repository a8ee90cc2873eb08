"""The manual's example of a new test passes, fails and skips as the manual says."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

from hil.lab import faults

PAGE = Path(__file__).parents[3] / "docs/contributing.md"


@pytest.mark.slow
def test_the_example(lab, tmp_path):
    (example,) = re.findall(r"(?s)```python\n(from tempest.*?)```", PAGE.read_text())
    (tmp_path / "test_example.py").write_text(textwrap.dedent(example))

    def run(port_security="true"):
        env = {"OS_NETWORK-FEATURE-ENABLED__PORT_SECURITY": port_security}
        argv = (sys.executable, "-m", "unittest", "-v", "test_example.UnfilteredPortTest")
        return lab.run(*argv, cwd=tmp_path, env=env).stderr

    assert re.search(r"(?s)Ran 1 test .*\nOK\n", run())
    assert "port_security is false" in run("false")
    faults.select(lab.directory / "faults", "addresses-wiped")
    try:
        assert "the stored port has fixed_ips = []" in run()
    finally:
        faults.select(lab.directory / "faults", None)
