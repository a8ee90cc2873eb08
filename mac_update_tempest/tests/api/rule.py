"""The rule that every API test applies. Readings go in and complaints come out; there is no I/O.

After an accepted update the port has what was asked for, and all else is as it was. After a refused
one nothing has changed. Either way every view of the port agrees, and no other port has changed.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from unittest import mock

import netaddr

from mac_update_tempest.tests.api.neutron import Answer, Outcome
from mac_update_tempest.tests.tempest_internals import Json

ANY = mock.ANY
ABSENT = "(absent)"
UNPLUGGED = ("unbound", "binding_failed")
VERSION_FIELDS = ("revision_number", "updated_at")


@dataclass(frozen=True)
class Update:
    """One PUT on a port, with what an administrator read just before it and just after."""

    port_id: str
    request: Json
    answer: Answer
    listed_before: dict[str, Json]  # every port of the test's networks, by id
    listed_after: dict[str, Json]
    after: Json  # the port, read on its own if the PUT was accepted
    # It was ACTIVE until the test unbound it, so a report of that may still be on its way.
    just_unplugged: bool = False
    # The backend is OVN, so a switch's bare-metal port may have gone down and up between readings.
    may_flap: bool = False

    @property
    def before(self) -> Json:
        return self.listed_before[self.port_id]


def acceptance_complaints(attempt: Update, expected: Json, sees_all: bool = True) -> list[str]:
    """What is wrong after an update that should be accepted.

    `sees_all` is false for a caller from whom policy hides some attributes.
    """
    if attempt.answer.status != 200:
        return [f"expected 200, but got {attempt.answer.status}: {attempt.answer.body}"]
    before, response, after = attempt.before, attempt.answer.body, attempt.after
    ignored = {*VERSION_FIELDS, *_agents_fields(after, attempt.just_unplugged)}
    # A response may hold more than the store, and ML2 leaves the drivers out of its details.
    unanswered = {"binding:vif_details", *(response.keys() - expected.keys())}
    if not sees_all:
        unanswered |= expected.keys() - response.keys() - {"id", "mac_address", "fixed_ips"}
    return [
        *differences("the stored port", expected, after, ignored),
        *differences("the response", expected, response, ignored | unanswered),
        *_version_complaints(before, response, after),
        *_view_complaints(attempt),
    ]


def refusal_complaints(attempt: Update, outcomes: Collection[Outcome]) -> list[str]:
    return [*outcome_complaints(attempt.answer, outcomes), *change_complaints(attempt)]


def change_complaints(attempt: Update) -> list[str]:
    """What has changed, though nothing should have."""
    own = changes("the port", attempt.before, attempt.after, may_flap=attempt.may_flap)
    return [*own, *_view_complaints(attempt)]


def outcome_complaints(answer: Answer, outcomes: Collection[Outcome]) -> list[str]:
    if answer.outcome in outcomes:
        return []
    wanted = " or ".join(f"{status} {error}" for status, error in outcomes)
    got = answer.body if answer.status >= 400 else "accepted"
    return [f"expected {wanted}, but got {answer.status}: {got}"]


def expected_port(before: Json, changed: Json, autoconfigured_subnets: Mapping[str, str]) -> Json:
    """`before` with those attributes changed, and with what follows from them.

    `autoconfigured_subnets` maps the ids of SLAAC and stateless DHCPv6 subnets to their prefixes.
    """
    port = {**before, **changed}
    if port["fixed_ips"] is not ANY:
        port["fixed_ips"] = [
            {**address, "ip_address": eui64_address(prefix, port["mac_address"])}
            if (prefix := autoconfigured_subnets.get(address["subnet_id"]))
            else address
            for address in port["fixed_ips"]
        ]
    if before.get("dns_assignment") and "dns_assignment" not in changed:
        port["dns_assignment"] = [
            _dns_record(before["dns_assignment"], address["ip_address"])
            for address in port["fixed_ips"]
        ]
    return port


def eui64_address(prefix: str, mac: str) -> str:
    return str(netaddr.EUI(mac).ipv6(netaddr.IPNetwork(prefix).first))


def changes(
    what: str, before: Json, after: Json, just_unplugged: bool = False, may_flap: bool = False
) -> list[str]:
    """How a port that nobody should have touched has changed."""
    flapped = may_flap and _looks_like_a_flap(before, after)
    reported = before.get("status") != after.get("status") or flapped
    moved = reported and _agents_fields(after, just_unplugged)
    return differences(what, before, after, {"status", *VERSION_FIELDS} if moved else ())


def differences(
    what: str, expected: Json, actual: Json, ignored: Collection[str] = ()
) -> list[str]:
    return [
        f"{what} has {name} = {actual.get(name, ABSENT)!r}, not {expected.get(name, ABSENT)!r}"
        for name in sorted({*expected, *actual} - set(ignored))
        if not _same(expected.get(name, ABSENT), actual.get(name, ABSENT))
    ]


def _same(expected: object, actual: object) -> bool:
    return expected == actual or unordered(expected) == unordered(actual)


def unordered(value: object) -> object:
    """The value, sorted if it is a list. Neutron promises no order in a port's lists."""
    if isinstance(value, list):
        return sorted(value, key=lambda item: json.dumps(item, sort_keys=True))
    return value


def _agents_fields(port: Json, just_unplugged: bool) -> tuple[str, ...]:
    """The attributes that an agent may change at any moment: a bound port's status.

    Neutron reads the binding and stores ACTIVE in two steps, and an unbind can come between.
    """
    if port.get("binding:vif_type", "unbound") not in UNPLUGGED:
        return ("status",)
    return ("status",) if just_unplugged and port.get("status") == "ACTIVE" else ()


def _looks_like_a_flap(before: Json, after: Json) -> bool:
    """Whether a bare-metal port on a switch is ACTIVE again, at least two revisions later.

    OVN can report such a port down after the switch's driver has reported it up. The driver then
    reports it up again, and each of the two reports is a revision.
    """
    revisions = after.get("revision_number", 0) - before.get("revision_number", 0)
    is_bare_metal = after.get("binding:vnic_type") == "baremetal"
    on_a_switch = "local_link_information" in (after.get("binding:profile") or {})
    return is_bare_metal and on_a_switch and after.get("status") == "ACTIVE" and revisions >= 2


def _version_complaints(before: Json, response: Json, after: Json) -> Iterator[str]:
    if before.get("updated_at", "") > after.get("updated_at", ""):
        yield f"updated_at went back from {before['updated_at']} to {after.get('updated_at')}"
    if "revision_number" not in before:
        return
    old, answered, new = (port.get("revision_number", -1) for port in (before, response, after))
    step = 1 if before["mac_address"] != after["mac_address"] else 0
    if not old + step <= answered <= new:
        yield f"revision_number was {old}, is {answered} in the response and {new} in the store"


def _view_complaints(attempt: Update) -> Iterator[str]:
    before, after = attempt.listed_before, attempt.listed_after
    if attempt.port_id in after:
        listed = after[attempt.port_id]
        yield from changes(
            "the port in a list", attempt.after, listed, attempt.just_unplugged, attempt.may_flap
        )
    for port_id in sorted({*before, *after}):
        old, new = before.get(port_id), after.get(port_id)
        # Agents add, bind and readdress the network's own ports in their own time.
        if (old or after[port_id])["device_owner"].startswith("network:"):
            if old and new and old["mac_address"] != new["mac_address"]:
                yield f"the MAC of the {old['device_owner']} port {port_id} changed"
        elif not (old and new):
            yield f"port {port_id} {'appeared in' if new else 'vanished from'} the list"
        elif port_id != attempt.port_id:
            yield from changes(f"the other port {port_id}", old, new, may_flap=attempt.may_flap)


def _dns_record(records: Sequence[Json], address: str) -> Json:
    """The address's record if it had one; otherwise one named in the same way as the others."""
    for record in records:
        if record["ip_address"] == address:
            return record
    model = records[0]
    old, new = (ip.replace(".", "-").replace(":", "-") for ip in (model["ip_address"], address))
    names = {key: model[key].replace(f"host-{old}", f"host-{new}") for key in ("hostname", "fqdn")}
    return {"ip_address": address, **names}
