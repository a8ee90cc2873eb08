"""Edit netplan's YAML in place, so that comments and layout stay. A match takes one MAC."""

import re
from collections.abc import Iterator, Sequence

import yaml

from hil.guest.pins.editors.change import Change, Port, Unsafe, by_name, port_of, stop_setting

_Pair = tuple[yaml.Node, yaml.Node]
# netplan hands these to udev, which would then look for the NIC by its name before any renaming.
_NEEDS_THE_MAC = re.compile(r".*-offload|wakeonlan")
_OFF = ("false", "no", "off", "n")


def changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    network = _pairs(_compose(text)).get("network")
    for section, (_, devices) in _pairs(network[1] if network else None).items():
        for _, device in _pairs(devices).values():
            yield from _device_changes(text, section, device, ports)


def _device_changes(
    text: str, section: str, device: yaml.Node, ports: Sequence[Port]
) -> Iterator[Change]:
    settings = _pairs(device)
    doomed: dict[str, Port | None] = {}
    match = _match(settings)
    if section == "ethernets" and (port := _port(match.get("macaddress"), ports)):
        key, value = match["macaddress"]
        start, end = key.start_mark.index, value.end_mark.index
        _refuse_link_settings(settings, start)
        yield by_name(start, end, f'name: "{port.lasting_name(start)}"', port)
        for span in _spans(text, settings["match"][1], [k for k in match if k != "macaddress"]):
            yield Change(*span[1:], "", f"drop the match on {span[0]}")
        if "set-name" in settings:
            doomed["set-name"] = None
    if port := _port(settings.get("macaddress"), ports):
        doomed["macaddress"] = port
    for name, start, end in _spans(text, device, list(doomed)):
        if port := doomed[name]:
            yield stop_setting(start, end, port, inherits=section in ("ethernets", "vlans"))
        else:
            yield Change(start, end, "", "drop set-name")


def conflict(text: str, other: str, ports: Sequence[Port]) -> str | None:
    """What another netplan file adds to a NIC that `text` pins, and needs the MAC for."""
    ours = _ethernets(text)
    pinned = [name for name in ours if _port(_match(ours[name]).get("macaddress"), ports)]
    try:
        for name in (name for name in pinned if name in other):
            settings = _ethernets(other).get(name, {})
            _refuse_link_settings(settings, 0)
            if (match := _match(settings)) and "macaddress" not in match:
                return f"it also matches {name} by {', '.join(match)}"
    except Unsafe as error:
        return str(error)
    return None


def _ethernets(text: str) -> dict[str, dict[str, _Pair]]:
    node = _compose(text)
    for key in ("network", "ethernets"):
        node = pair[1] if (pair := _pairs(node).get(key)) else None
    return {name: _pairs(device) for name, (_, device) in _pairs(node).items()}


def _match(settings: dict[str, _Pair]) -> dict[str, _Pair]:
    return _pairs(settings["match"][1]) if "match" in settings else {}


def _refuse_link_settings(settings: dict[str, _Pair], at: int) -> None:
    for name, (_, value) in settings.items():
        at_default = name == "wakeonlan" and str(value.value).lower() in _OFF
        if _NEEDS_THE_MAC.fullmatch(name) and not at_default:
            raise Unsafe(at, f"without the MAC, netplan would no longer apply {name}")


def _compose(text: str) -> yaml.Node | None:
    try:
        for token in yaml.scan(text, yaml.BaseLoader):
            if isinstance(token, yaml.AliasToken):
                assert token.start_mark
                raise Unsafe(token.start_mark.index, "an alias may carry an edit to other NICs")
        return yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise Unsafe(mark.index if mark else 0, "it is not one valid YAML document") from None


def _pairs(node: yaml.Node | None) -> dict[str, _Pair]:
    pairs: dict[str, _Pair] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if not isinstance(key, yaml.ScalarNode) or key.value in pairs:
            raise Unsafe(key.start_mark.index, "this key is repeated, or is not a word")
        pairs[key.value] = key, value
    return pairs


def _port(pair: _Pair | None, ports: Sequence[Port]) -> Port | None:
    if pair and isinstance(pair[1], yaml.ScalarNode) and pair[1].style not in ("|", ">"):
        return port_of(pair[1].value, ports)
    return None


def _spans(text: str, mapping: yaml.Node, names: list[str]) -> Iterator[tuple[str, int, int]]:
    """What to cut from the text to remove these keys."""
    pairs = list(_pairs(mapping).values())
    kept = [index for index, (key, _) in enumerate(pairs) if key.value not in names]
    for index, (key, value) in enumerate(pairs):
        if key.value not in names:
            continue
        start, end = key.start_mark.index, _end_of(value)
        if not kept:
            raise Unsafe(start, "nothing would be left of this entry")
        if not getattr(mapping, "flow_style", False):
            yield key.value, *_whole_lines(text, start, end)
        elif index < kept[-1]:
            yield key.value, start, pairs[index + 1][0].start_mark.index
        else:
            yield key.value, _end_of(pairs[index - 1][1]), end


def _end_of(node: yaml.Node) -> int:
    """Where the node's last value ends. A block's own end mark lies beyond following comments."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end_of(last[1] if isinstance(last, tuple) else last)
    return node.end_mark.index


def _whole_lines(text: str, start: int, end: int) -> tuple[int, int]:
    first = text.rfind("\n", 0, start) + 1
    if text[first:start].strip():
        raise Unsafe(start, "this key does not begin its line")
    return first, text.find("\n", end - 1) + 1 or len(text)
