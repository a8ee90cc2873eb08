"""Choosing fixes, and applying them to a copy."""

import pytest

from hil import catalog
from hil.errors import HilError, InputError
from hil.lab import fixes

PATCH = """\
Subject: Say more

--- a/service/__init__.py
+++ b/service/__init__.py
@@ -1 +1 @@
-stock
+fixed
"""


def test_each_deviation_of_the_newest_release_has_a_fix_and_names_it():
    assert catalog.RELEASES[-1] == fixes.RELEASE
    known = [one for one in catalog.deviations().values() if fixes.RELEASE in one.releases]
    patches = {one.id: fixes.choose([one.id], fixes.RELEASE) for one in known}

    assert {name for (name,) in patches.values()} == set(fixes.choose(["all"], fixes.RELEASE))
    for deviation in known:
        assert f"hil/lab/fixes/{patches[deviation.id][0]}.patch" in deviation.fix
    for name, patch in fixes.catalogue().items():
        assert f"Reproducer: scenarios/deviations/{name}.yaml" in patch.read_text()


def test_a_patch_that_is_named_twice_is_applied_once():
    names = ["pair-blocks-rebind", "pair-keeps-old-mac"]
    assert fixes.choose(names, fixes.RELEASE) == ("pair-keeps-old-mac",)


@pytest.mark.parametrize(
    ("name", "release", "sources", "said"),
    [
        ("ironic-bound", fixes.RELEASE, (), "did you mean ironic-bound-port"),
        ("../x", fixes.RELEASE, (), "choose all or one of advsvc-refused"),
        ("spelling-kept", fixes.RELEASE, (), "no fix named 'spelling-kept'"),
        ("all", "2025.1", (), "not for 2025.1"),
        ("ironic-bound-port", fixes.RELEASE, ("ironic",), "git apply .*ironic-bound-port.patch"),
    ],
)
def test_what_cannot_be_applied_is_refused(name, release, sources, said):
    with pytest.raises(InputError, match=said):
        fixes.choose([name], release, sources)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The one file of a service in the environment `tmp_path`, and a patch for it."""
    (tmp_path / "more.patch").write_text(PATCH)
    monkeypatch.setattr(fixes, "catalogue", lambda: {"more": tmp_path / "more.patch"})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    file = tmp_path / "lib/python3/site-packages/service/__init__.py"
    file.parent.mkdir(parents=True)
    file.write_text("stock\n")
    return file


def test_only_a_copy_is_patched_and_only_once(tmp_path, installed):
    said = []
    (copy,) = fixes.patched_packages(["more"], tmp_path, said.append)

    assert fixes.patched_packages(["more"], tmp_path, said.append) == [copy]
    assert (copy / "__init__.py").read_text() == "fixed\n"
    assert installed.read_text() == "stock\n"
    assert len(said) == 1


def test_a_copy_that_could_not_be_patched_is_never_used(tmp_path, installed):
    installed.write_text("another release\n")
    for _ in range(2):
        with pytest.raises(HilError, match="the fix more does not apply"):
            fixes.patched_packages(["more"], tmp_path, print)
