"""Edit NetworkManager's connection profiles. A profile takes one MAC."""

from collections.abc import Iterator, Sequence

from hil.guest.pins.editors.change import (
    Change,
    Port,
    Setting,
    Unsafe,
    by_name,
    port_of,
    read_ini,
    stop_matching,
    stop_setting,
)

_ETHERNET = ("ethernet", "802-3-ethernet")


def changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    settings = {(one.section, one.key): one for one in read_ini(text)}
    if not (kind := settings.get(("connection", "type"))):
        return
    for (section, key), setting in settings.items():
        port = port_of(setting.value, ports)
        if not port or section not in (*_ETHERNET, "bridge"):
            continue
        if key == "cloned-mac-address":
            inherits = kind.value in (*_ETHERNET, "vlan")
            yield stop_setting(setting.start, setting.end, port, inherits)
        elif key == "mac-address" and kind.value in _ETHERNET:
            name = port.lasting_name(setting.start)
            given = settings.get(("connection", "interface-name"))
            if given and given.value not in ("", name):
                raise Unsafe(setting.start, f"the profile is for another interface than {name}")
            yield by_name(setting.start, setting.end, "", port)
            yield from _set("interface-name", name, given, beside=kind)
        elif key == "mac-address" and (vlan := settings.get(("vlan", "id"))):
            # In a VLAN's profile, the MAC selects the parent.
            given = settings.get(("vlan", "parent"))
            if given and given.value:
                yield stop_matching(setting.start, setting.end, port)
            else:
                yield by_name(setting.start, setting.end, "", port)
                yield from _set("parent", port.vlan_parent(setting.start), given, beside=vlan)
        elif key == "mac-address" and kind.value in ("bond", "bridge"):
            yield stop_setting(setting.start, setting.end, port, inherits=False)


def _set(key: str, value: str, given: Setting | None, beside: Setting) -> Iterator[Change]:
    if not given:
        yield Change(beside.start, beside.start, f"{key}={value}" + (beside.ending or "\n"))
    elif not given.value:
        yield Change(given.start, given.end, given.line(key, value))
