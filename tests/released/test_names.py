"""Every function, class, argument, command, flag, option and test id of a release still works."""

from pathlib import Path

import pytest
from support import surface

from hil import inventory, model
from mac_update_tempest import config
from mac_update_tempest.cli import verify

RELEASED = sorted(
    {
        line
        for path in Path(__file__).parent.glob("*/names.txt")
        for line in path.read_text().splitlines()
    }
)


def released(*parts):
    return [line for line in RELEASED if any(part in line for part in parts)]


def test_every_released_name_still_works():
    assert {line.split()[0] for line in RELEASED} == {"python", "command", "option", "test"}
    broken = [f"{line}: {cause}" for line, cause in surface.broken(RELEASED).items()]
    assert not broken, "\n".join(["See docs/compatibility.md.", *broken])


def test_nothing_becomes_public_by_accident():
    listed = Path(__file__).with_name("unreleased.txt").read_text().splitlines()
    assert surface.new_python_names(RELEASED) == listed, (
        "Start an internal name with an underscore, and list any other in unreleased.txt."
    )


def test_the_guard_sees_a_new_public_name(monkeypatch):
    before = surface.new_python_names(RELEASED)
    for name in ("vendor", "_vendor"):
        monkeypatch.setattr(model.Mac, name, lambda self: None, raising=False)
    assert set(surface.new_python_names(RELEASED)) - set(before) == {"hil.model:Mac.vendor"}


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda data, directory: None, "folder now reaches the parameter directory"),
        (lambda folder, data: None, "data now reaches the parameter folder"),
        (lambda data: None, "too many positional"),
        (lambda data, *, folder: None, "too many positional"),
        (lambda data, folder, /: None, "positional"),
        (lambda data, folder, strict: None, "'strict'"),
        ("text", "no longer be called"),
        (lambda data, folder, strict=False: None, None),
        (lambda data=None, folder=None, *, strict=False: None, None),
        (lambda *args, **kwargs: None, None),
    ],
)
def test_the_guard_tells_a_breaking_signature_from_a_wider_one(monkeypatch, changed, cause):
    [line] = released("hil.inventory.reader:ssh_access(")
    monkeypatch.setattr(inventory.reader, "ssh_access", changed)
    found = surface.broken([line])
    assert cause in found[line] if cause else not found


def test_the_guard_sees_a_lost_default(monkeypatch):
    monkeypatch.setattr(model.Mac, "random", classmethod(lambda cls, prefix: None))
    assert list(surface.broken(released("hil.model:"))) == ["python hil.model:Mac.random(prefix=)"]


def test_the_guard_sees_what_is_gone(monkeypatch):
    groups = [
        (group, [option for option in options if option.name != "release"])
        for group, options in config.list_opts()
    ]
    monkeypatch.setattr(config, "list_opts", lambda: groups)
    monkeypatch.setattr(verify, "add_arguments", lambda parser: parser.add_argument("folder"))
    monkeypatch.delattr(model.Mac, "assignable")
    moved = released("test api.")[0]
    monkeypatch.setattr(surface, "_test_ids", lambda: [moved.replace("test api.", "test moved.")])
    lines = [*released("hil.model:", "mac-update verify", "option [mac_update] "), moved]
    assert set(surface.broken(lines)) == {
        "python hil.model:Mac.assignable",
        "command mac-update verify --allowed-signers",
        "command mac-update verify --json",
        "option [mac_update] release",
        moved,
    }
