"""All that a release's manual offered is still there: commands, flags, options, tests and names."""

from pathlib import Path

from support import surface

from hil import model
from mac_update_tempest import config
from mac_update_tempest.cli import verify

RELEASED = {
    line
    for path in Path(__file__).parent.glob("*/names.txt")
    for line in path.read_text().splitlines()
}


def test_every_released_name_is_still_offered():
    assert {line.split()[0] for line in RELEASED} == {"python", "command", "option", "test"}
    assert not RELEASED - set(surface.offered()), "See docs/compatibility.md."


def test_the_guard_sees_what_is_gone(monkeypatch):
    groups = [
        (group, [option for option in options if option.name != "release"])
        for group, options in config.list_opts()
    ]
    monkeypatch.setattr(config, "list_opts", lambda: groups)
    monkeypatch.setattr(verify, "add_arguments", lambda parser: parser.add_argument("folder"))
    monkeypatch.delattr(model, "FittedNic")
    moved, *kept = sorted(line for line in RELEASED if line.startswith("test "))
    monkeypatch.setattr(surface, "_test_ids", lambda: kept)
    assert RELEASED - set(surface.offered()) == {
        "python hil.model:FittedNic",
        "command mac-update verify --allowed-signers",
        "command mac-update verify --json",
        "option [mac_update] release",
        moved,
    }
