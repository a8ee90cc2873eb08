"""A program that prints the tests in a folder as JSON, found just as Tempest finds them."""

import inspect
import json
import sys
import unittest
from pathlib import Path

import testtools


def main(folder: Path, top: Path) -> None:
    loader = unittest.TestLoader()
    tests = testtools.iterate_tests(loader.discover(str(folder), top_level_dir=str(top)))
    found = {test.id(): inspect.getdoc(getattr(test, test._testMethodName)) for test in tests}
    if loader.errors:
        sys.exit(" ".join(str(loader.errors[0]).strip().splitlines()[end] for end in (0, -1)))
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
