"""The spec of a Neutron port: which requests are refused, and what the others make of it."""

import re
from collections.abc import Iterator
from typing import Any

from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.base import HOST, VIF_TYPE, VNIC_TYPE
from mac_update_tempest.tests.api.model.stage import NO_SUCH_GROUP, NO_SUCH_HOST
from mac_update_tempest.tests.api.model.state import Model, Observation, Outcome, Resource, require

MAC = "mac_address"
PAIRS = "allowed_address_pairs"
GROUPS = "security_groups"
OPTIONS = "extra_dhcp_opts"
PORT_SECURITY = "port_security_enabled"
VRRP = "00:00:5e:00:01:"
POOL_EMPTY = (409, "IpAddressGenerationFailure")

_SPELLINGS = re.compile(
    r"\w\w([:-])\w\w(\1\w\w){4}|\w{4}\.\w{4}\.\w{4}|\w{12}".replace(r"\w", "[0-9a-f]")
)


def canonical(mac: str) -> str | None:
    """The MAC as it must be stored, or None if it must be refused."""
    digits = re.sub("[:.-]", "", mac.lower())
    if not _SPELLINGS.fullmatch(mac.lower()) or digits in ("0" * 12, "f" * 12):
        return None
    return ":".join(re.findall("..", digits))


def is_bound(port: Resource) -> bool:
    return port.get(VIF_TYPE, "unbound") not in rule.UNPLUGGED


def is_networks_own(port: Resource) -> bool:
    return bool(port["device_owner"].startswith("network:"))


def changes_mac(port: Resource, request: Resource) -> bool:
    return MAC in request and (request[MAC] is None or canonical(request[MAC]) != port[MAC])


def refusals(model: Model, name: str, port: Resource, request: Resource) -> set[Outcome]:
    """Every reason to refuse it. The spec does not say which of several is given."""
    if request.get(MAC) is not None and not canonical(request[MAC]):
        return {base.BAD_REQUEST}
    found: set[Outcome] = set(conflicts(model, name, port, request))
    if changes_mac(port, request):
        if is_bound(port):
            found.add(base.PORT_BOUND)
        if is_networks_own(port) or is_networks_own({**port, **request}):
            found.add(base.NETWORKS_OWN_PORT)
    return found


def conflicts(model: Model, name: str, port: Resource, request: Resource) -> Iterator[Outcome]:
    """The reasons that hold for a new port too."""
    others = model.neighbours(name, port["network_id"])
    if request.get(MAC) and canonical(request[MAC]) in [other[MAC] for other in others]:
        yield base.MAC_IN_USE
    taken = [address for other in others for address in other["fixed_ips"]]
    for wanted in request.get("fixed_ips", []):
        if wanted.get("ip_address") in [address["ip_address"] for address in taken]:
            yield base.ADDRESS_IN_USE
        if wanted == {"subnet_id": "$tiny"} and any(a["subnet_id"] == "$tiny" for a in taken):
            yield POOL_EMPTY
    if NO_SUCH_GROUP in (request.get(GROUPS) or []):
        yield 404, "SecurityGroupNotFound"


def is_released(port: Resource, request: Resource) -> bool:
    """Whether the request detaches a direct-physical port.

    A direct-physical port has borrowed its card's MAC, and gives it back with the device.
    """
    leaves = request.get("device_id") == request.get("device_owner") == "" != port["device_id"]
    return leaves and port.get(VNIC_TYPE) == "direct-physical"


def require_specified(model: Model, name: str, request: Resource) -> None:
    """Leave out a request that breaks a rule of another feature, or of one backend."""
    port = model[name]
    after = updated(model, name, port, request, Observation())
    require(after.get(PORT_SECURITY, True) or not (after.get(GROUPS) or after.get(PAIRS)))
    require(not (MAC in request and is_released(port, request)))
    require(not (VNIC_TYPE in request and (port.get(HOST) or after.get(HOST))))
    require(not ("numa_affinity_policy" in request and is_bound(port)))
    if after.get(HOST):
        require(after[VNIC_TYPE] in ("normal", "baremetal") and not is_networks_own(after))
        # OVN binds no port whose address another port has in a pair.
        others = model.neighbours(name, port["network_id"])
        shared = {pair["ip_address"] for other in others for pair in other.get(PAIRS, [])}
        require(shared.isdisjoint(address["ip_address"] for address in after["fixed_ips"]))
    if is_bound(after):
        # OVN binds no port with a pair whose MAC is neither the port's nor a VRRP router's.
        macs = {pair[MAC] for pair in after.get(PAIRS, [])} - {after[MAC]}
        require(after[VNIC_TYPE] == "normal" and all(mac.startswith(VRRP) for mac in macs))
    for floating in model.all("floating").values():
        kept = [address["ip_address"] for address in after["fixed_ips"]]
        require(floating["port_id"] != name or floating["fixed_ip_address"] in kept)


def updated(
    model: Model, name: str, port: Resource, request: Resource, observed: Observation
) -> Resource:
    """The port after an accepted request: what was asked for, what follows, and all else kept."""
    after: Resource = {**port, **{key: _stored(key, value) for key, value in request.items()}}
    if request.get(MAC):
        after[MAC] = canonical(request[MAC])
    elif MAC in request or is_released(port, request):
        after[MAC] = _generated(model, name, port, observed)
    after["fixed_ips"] = _addresses(model, port, request, after[MAC])
    if "dns_assignment" in port:
        after["dns_assignment"] = [_dns_record(after, one) for one in after["fixed_ips"]]
    if PAIRS in request:
        after[PAIRS] = [{MAC: after[MAC], **pair} for pair in after[PAIRS]]
    elif port.get(PAIRS) and after[MAC] != port[MAC]:
        after[PAIRS] = _pairs_after_change(model, name, port, after[MAC], observed)
    if OPTIONS in request:
        merged = {one["opt_name"]: one for one in [*port[OPTIONS], *request[OPTIONS]]}
        after[OPTIONS] = [one for one in merged.values() if one["opt_value"] is not None]
    if HOST in port and (port[HOST] or after[HOST]):
        after.update(_binding(name, port, after[HOST], observed))
    return after


def store(model: Model, name: str, request: Resource, observed: Observation) -> None:
    """Apply an accepted update to the port, and to whatever shows a part of it."""
    before = model[name]
    model.resources[name] = after = updated(model, name, before, request, observed)
    if after[MAC] != before[MAC]:
        model.former_macs[name] = before[MAC]
    if PAIRS in request:
        sent = request[PAIRS] or []
        model.defaulted_pairs[name] = {pair["ip_address"] for pair in sent if MAC not in pair}
        shared = {pair["ip_address"] for pair in sent}
        for other in model.neighbours(name, after["network_id"]):
            if not shared.isdisjoint(address["ip_address"] for address in other["fixed_ips"]):
                model.virtual_ips.add(other["id"])
    for floating in model.all("floating").values():
        if floating["port_id"] == name and "port_mac" in floating:
            floating["port_mac"] = after[MAC]


def _stored(key: str, value: Any) -> Any:
    if key == "admin_state_up":
        return str(value).lower() in ("true", "1")
    if value is None:
        return {HOST: "", PAIRS: [], GROUPS: []}.get(key)
    return value


def _generated(model: Model, name: str, port: Resource, observed: Observation) -> Any:
    held = [one[MAC] for one in [port, *model.neighbours(name, port["network_id"])]]
    examples = (f"fa:16:3e:00:00:{number:02x}" for number in range(256))
    example = next(mac for mac in examples if mac not in held)
    return observed.chose(name, MAC, example, lambda mac: mac == canonical(mac) and mac not in held)


def _addresses(model: Model, port: Resource, request: Resource, mac: str) -> list[Resource]:
    here = {n: s for n, s in model.stage.subnets.items() if s.network == port["network_id"]}
    wanted = (request if "fixed_ips" in request else port)["fixed_ips"]
    unnamed = [one for one in port["fixed_ips"] if one not in wanted]
    addresses = []
    for one in wanted:
        subnet = one.get("subnet_id") or next(n for n in here if here[n].holds(one["ip_address"]))
        require(subnet in here)
        if here[subnet].follows_mac:
            continue
        if "ip_address" in one:
            addresses.append({"subnet_id": subnet, "ip_address": one["ip_address"]})
        elif kept := [old for old in unnamed if old["subnet_id"] == subnet]:
            # A subnet alone keeps the address that the port has there.
            unnamed.remove(kept[0])
            addresses.append(kept[0])
        else:
            first, last = here[subnet].pool
            require(first == last)
            addresses.append({"subnet_id": subnet, "ip_address": here[subnet].address(first)})
    # Every port has these, whether it asked for them or not.
    return addresses + [
        {"subnet_id": name, "ip_address": rule.eui64_address(subnet.cidr, mac)}
        for name, subnet in here.items()
        if subnet.follows_mac
    ]


def _dns_record(port: Resource, address: Resource) -> Resource:
    unnamed = "host-" + re.sub("[.:]", "-", address["ip_address"])
    return {"ip_address": address["ip_address"], "hostname": port.get("dns_name") or unnamed}


def _pairs_after_change(
    model: Model, name: str, port: Resource, mac: str, observed: Observation
) -> Any:
    def moved(which: Any) -> list[Resource]:
        follows = [p for p in port[PAIRS] if p[MAC] == port[MAC] and p["ip_address"] in which]
        return [{**pair, MAC: mac} if pair in follows else pair for pair in port[PAIRS]]

    def same(pairs: Any, others: Any) -> bool:
        return bool(rule.unordered(pairs) == rule.unordered(others))

    right = moved(model.defaulted_pairs.get(name, ()))
    if right != port[PAIRS] and observed.shows(
        "pair-keeps-old-mac", name, lambda seen: same(seen.get(PAIRS), port[PAIRS])
    ):
        return port[PAIRS]
    # A pair that was given the port's own MAC cannot be told from one that took it.
    also_right = moved([pair["ip_address"] for pair in port[PAIRS]])
    return observed.chose(name, PAIRS, right, lambda seen: same(seen, also_right))


def _binding(name: str, port: Resource, host: str, observed: Observation) -> Resource:
    status = observed.chose(name, "status", "DOWN")
    if host == port[HOST]:
        return {"status": status}
    if host in (NO_SUCH_HOST, "$node"):
        vif_type = "binding_failed"
    elif host:
        vif_type = observed.chose(name, VIF_TYPE, "ovs", lambda seen: seen not in rule.UNPLUGGED)
    else:
        return {"status": status, VIF_TYPE: "unbound", "binding:vif_details": {}}
    details = observed.chose(name, "binding:vif_details", {})
    return {"status": status, VIF_TYPE: vif_type, "binding:vif_details": details}
