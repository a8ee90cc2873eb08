"""A sequence as the shell commands that repeat it."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mac_update_tempest.tests.api.model.stage import Stage
from mac_update_tempest.tests.api.model.state import NeutronCall, Resource

_KINDS = {
    "port": ("ports", "port"),
    "trunk": ("trunks", "network trunk"),
    "floating": ("floatingips", "floating ip"),
    "nic": ("ports", "baremetal port"),
    "bond": ("portgroups", "baremetal port group"),
}
_FLAGS = {
    "network_id": "--network",
    "project_id": "--project",
    "name": "--name",
    "description": "--description",
    "mac_address": "--mac-address",
    "device_id": "--device",
    "device_owner": "--device-owner",
    "binding:host_id": "--host",
    "binding:vnic_type": "--vnic-type",
    "qos_policy_id": "--qos-policy",
    "dns_name": "--dns-name",
    "dns_domain": "--dns-domain",
    "data_plane_status": "--data-plane-status",
    "device_profile": "--device-profile",
}
_SWITCHES = {
    "admin_state_up": ("--disable", "--enable"),
    "port_security_enabled": ("--disable-port-security", "--enable-port-security"),
    "trusted": ("--not-trusted", "--trusted"),
}
_LISTS = {
    "fixed_ips": "fixed-ip",
    "allowed_address_pairs": "allowed-address",
    "security_groups": "security-group",
}
_LIST_KEYS = {"subnet_id": "subnet", "ip_address": "ip-address", "mac_address": "mac-address"}
_OWN_PROJECT = "$(openstack token issue -f value -c project_id)"
# What the commands may name beside the stage's fixtures, in the order in which it is made.
_PRELUDE = {
    "$neutron": "neutron=$(openstack endpoint list --service network --interface public "
    "-f value -c URL)",
    "$admin_project": f"admin_project={_OWN_PROJECT}",
    "$project": "project=$(openstack project create --or-show model -f value -c id)",
}


class _NoFlag(Exception):
    """The client cannot send this value in this form."""


def kind_of(name: str) -> tuple[str, str]:
    """The collection, and the client's noun, for a name such as "$port1"."""
    return _KINDS[name.strip("$0123456789")]


def captured(name: str, command: str, column: str = "id") -> str:
    return f"{name.removeprefix('$')}=$(openstack {command} -f value -c {column})"


def create_ports(call: NeutronCall) -> str:
    assert call.body
    ports = call.body.get("ports") or [call.body["port"]]
    if len(ports) == 1:
        try:
            (name,) = call.makes
            flags = _flags({k: v for k, v in ports[0].items() if k != "name"}, replacing=False)
            return captured(name, f"port create {flags} {quoted(ports[0].get('name', ''))}")
        except _NoFlag:
            pass
    search = "port list --network {network_id} --mac-address {mac_address}"
    found = zip(call.makes, ports, strict=True)
    return "\n".join([_curl(call), *(captured(n, search.format(**p), "ID") for n, p in found)])


def update_port(call: NeutronCall) -> str:
    assert call.body
    request, name = call.body["port"], call.path.rpartition("/")[2]
    if call.headers:
        return _curl(call)
    try:
        return f"{_client(call.by)} port set {name} {_flags(request, replacing=True)}"
    except _NoFlag:
        return _curl(call)


def quoted(text: str) -> str:
    """One word for the shell, in which only the model's names are expanded."""
    parts = re.split(r"(\$[a-z_]+\d*)", text)
    return "".join(p if p.startswith("$") else shlex.quote(p) for p in parts if p) or "''"


def script(stage: Stage, others: Mapping[str, str], commands: Sequence[str]) -> str:
    """The commands, after those that make what they name. `others` says how for further names."""
    fixtures = list(stage.fixtures())
    making = {**_PRELUDE, **{one.name: captured(one.name, one.command) for one in fixtures}}
    making |= others
    # Subnets, shares and rules are not named by a command, but come with what they belong to.
    belongs = {
        one.name: one.attributes[key]
        for one in fixtures
        for key in ("network_id", "object_id", "security_group_id")
        if key in one.attributes and one.goes_with_its_owner
    }
    needed: set[str] = set()
    while True:
        text = "\n".join([*commands, *(making[name] for name in needed)])
        named = set(re.findall(r"\$[a-z_]+\d*", text)) & making.keys()
        named |= {name for name, owner in belongs.items() if owner in named}
        if named <= needed:
            break
        needed |= named
    lines = [*(command for name, command in making.items() if name in needed), *commands]
    if any("--os-cloud" in line for line in lines):
        lines.insert(0, "# The cloud named after a role logs in with that role on $project.")
    return "\n".join(lines)


def _client(caller: str) -> str:
    return "openstack" if caller == "admin" else f"openstack --os-cloud {caller}"


def _curl(call: NeutronCall) -> str:
    token = f'"X-Auth-Token: $({_client(call.by)} token issue -f value -c id)"'
    headers = "".join(f" -H '{key}: {value}'" for key, value in call.headers.items())
    body = quoted(json.dumps(call.body))
    return f"curl -X {call.method} -H {token}{headers} $neutron/v2.0/{call.path} -d {body}"


def _flags(request: Resource, replacing: bool) -> str:
    return " ".join(word for item in request.items() for word in _words(*item, replacing))


def _words(key: str, value: Any, replacing: bool) -> Iterator[str]:
    if key in _FLAGS and isinstance(value, str):
        yield from (_FLAGS[key], quoted(value))
    elif key in _SWITCHES and isinstance(value, bool):
        yield _SWITCHES[key][value]
    elif key == "numa_affinity_policy" and value:
        yield f"--numa-policy-{value}"
    elif key == "extra_dhcp_opts" and not replacing:
        for option in value:
            yield "--extra-dhcp-option name={opt_name},value={opt_value}".format(**option)
    elif key in _LISTS and isinstance(value, list):
        if replacing or not (value or key == "allowed_address_pairs"):
            yield f"--no-{_LISTS[key]}"
        for item in value:
            if isinstance(item, dict):
                item = ",".join(f"{_LIST_KEYS[name]}={part}" for name, part in item.items())
            yield from (f"--{_LISTS[key]}", quoted(item))
    else:
        raise _NoFlag
