"""OVN's port has the new MAC and answers a ping, but something else about it is lost or stale."""

import threading
from typing import Any

from .dataplane import former_mac, on_ovn
from .dataplane_ovn import CLIENT
from .kit import Call

OPTIONS = f"{CLIENT}._get_port_options"
UPDATE = f"{CLIENT}.update_port"
QOS = "neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb.extensions.qos:OVNClientQosExtension"
# Above the ACLs of security groups.
ACL_PRIORITY = 2000

_macs: dict[str, list[str]] = {}
_disabled: set[str] = set()


def _has_changed(call: Call) -> bool:
    changed = former_mac(call["port"]["id"], call["port"]["mac_address"]) is not None
    if changed:
        call.fire()
    return changed


def _change(call: Call) -> dict[str, str] | None:
    """Let `update_port` run. If it changed the MAC, the port's id, address and old MAC."""
    call.proceed()
    before, port = call["port_object"], call["port"]
    if not before or before["mac_address"] == port["mac_address"] or not port["fixed_ips"]:
        return None
    call.fire()
    address = min((fixed["ip_address"] for fixed in port["fixed_ips"]), key=lambda ip: ":" in ip)
    return {"id": port["id"], "address": address, "old": before["mac_address"]}


def _switch(call: Call) -> str:
    return f"neutron-{call['port']['network_id']}"


def _write_acl(call: Call, *acl: str | int) -> None:
    """Add an ACL, given as a switch, a direction, a priority, a match and an action."""
    call["self"]._nb_idl.acl_add(*acl, may_exist=True).execute(check_error=True)


def _add_acl(call: Call, direction: str, match: str, action: str) -> None:
    if change := _change(call):
        _write_acl(call, _switch(call), direction, ACL_PRIORITY, match.format(**change), action)


def _rows(call: Call, table: str) -> list[Any]:
    return list(call["self"]._nb_idl.db_list_rows(table).execute(check_error=True))


@on_ovn(OPTIONS, "mac_of_a_vm_is_announced")
def ovn_stops_announcing(call: Call) -> Any:
    """A VM's new MAC is no longer announced on a provider network."""
    info = call.proceed()
    if _has_changed(call):
        # ovn-controller announces only the entry that sorts first.
        info.addresses.append("00:00:00:00:00:01")
    return info


@on_ovn(UPDATE, "no_longer_than_its_cache")
def peers_stay_cut_off(call: Call) -> None:
    """ARP for the changed port gets no answer for most of a minute."""
    if change := _change(call):
        rule = (_switch(call), "from-lport", ACL_PRIORITY, f"arp.tpa == {change['address']}")
        _write_acl(call, *rule, "drop")
        threading.Timer(50, call["self"]._nb_idl.acl_del(*rule).execute).start()


@on_ovn(OPTIONS, r"\.LeaseTest.*extra_options")
def lease_loses_extra_options(call: Call) -> Any:
    """The new MAC's lease lacks the port's extra DHCP options."""
    if call["port"].get("extra_dhcp_opts") and _has_changed(call):
        call["port"] = {**call["port"], "extra_dhcp_opts": []}
    return call.proceed()


@on_ovn(UPDATE, "can_be_renewed")
def lease_cannot_be_renewed(call: Call) -> None:
    """The new MAC gets a lease, but its requests to renew it are dropped."""
    if change := _change(call):
        renewal = f"ip4.src == {change['address']} && udp.dst == 67"
        # If it were tracked, it would count as an answer to the lease, and no ACL stops those.
        for priority, action in ((ACL_PRIORITY - 1, "allow-stateless"), (ACL_PRIORITY, "drop")):
            _write_acl(call, _switch(call), "from-lport", priority, renewal, action)


@on_ovn(f"{CLIENT}.get_external_ids_from_port", "metadata_lookup")
def metadata_loses_instance(call: Call) -> Any:
    """The metadata agent's record of the new MAC names no instance."""
    info, external_ids = call.proceed()
    if _has_changed(call):
        external_ids["neutron:device_id"] = ""
    return info, external_ids


@on_ovn(UPDATE, "routed_traffic")
def routed_traffic_lost(call: Call) -> None:
    """Routers drop what is meant for the changed port."""
    if change := _change(call):
        for router in _rows(call, "Logical_Router"):
            if call["port"]["network_id"] in {
                port.external_ids.get("neutron:network_name", "").removeprefix("neutron-")
                for port in router.ports
            }:
                call["self"]._nb_idl.lr_policy_add(
                    router.uuid, ACL_PRIORITY, f"ip4.dst == {change['address']}", "drop"
                ).execute(check_error=True)


@on_ovn(UPDATE, "floating_ip_leads")
def floating_ip_not_translated(call: Call) -> None:
    """The API still shows the port's floating IP, but the router has lost its translation."""
    if change := _change(call):
        for router in _rows(call, "Logical_Router"):
            for nat in router.nat:
                if nat.external_ids.get("neutron:fip_port_id") == change["id"]:
                    call["self"]._nb_idl.lr_nat_del(router.uuid, nat.type, nat.external_ip).execute(
                        check_error=True
                    )


@on_ovn(OPTIONS, "every_address")
def only_first_address_moves(call: Call) -> Any:
    """Port security lets the new MAC use one IPv4 address only."""
    info = call.proceed()
    addresses = [fixed["ip_address"] for fixed in call["port"]["fixed_ips"]]
    if _has_changed(call):
        others = [address for address in addresses if ":" not in address][1:]
        info.port_security[:] = [
            " ".join(word for word in entry.split() if word not in others)
            for entry in info.port_security
        ]
    return info


@on_ovn(OPTIONS, "old_ipv6_address")
def old_slaac_address_still_allowed(call: Call) -> Any:
    """Port security lets the new MAC send from the SLAAC address of the old."""
    import netaddr

    info, port = call.proceed(), call["port"]
    old = former_mac(port["id"], port["mac_address"])
    for fixed in port["fixed_ips"]:
        if old and info.port_security and ":" in fixed["ip_address"]:
            call.fire()
            prefix = int(netaddr.IPAddress(fixed["ip_address"])) >> 64 << 64
            info.port_security[0] += f" {netaddr.EUI(old).ipv6(prefix)}"
    return info


@on_ovn(OPTIONS, "cannot_announce_itself")
def old_mac_may_advertise(call: Call) -> Any:
    """Port security lets the old MAC use the port's IPv6 addresses, and only those."""
    info, port = call.proceed(), call["port"]
    addresses = [fixed["ip_address"] for fixed in port["fixed_ips"] if ":" in fixed["ip_address"]]
    if (old := former_mac(port["id"], port["mac_address"])) and addresses and info.port_security:
        call.fire()
        info.port_security.append(" ".join([old, *addresses]))
    return info


@on_ovn(UPDATE, "ipv6_remote_group")
def ipv6_rules_lost(call: Call) -> None:
    """Anyone may ping the new MAC over IPv6."""
    _add_acl(call, "to-lport", 'outport == "{id}" && ip6', "allow-related")


@on_ovn(UPDATE, "egress_and_udp")
def egress_rules_lost(call: Call) -> None:
    """The new MAC may send anywhere."""
    _add_acl(call, "from-lport", 'inport == "{id}" && ip4', "allow-related")


@on_ovn(UPDATE, "egress_and_udp")
def udp_rules_lost(call: Call) -> None:
    """The new MAC gets no UDP but DHCP's."""
    _add_acl(call, "to-lport", 'outport == "{id}" && udp.dst > 68', "drop")


@on_ovn(UPDATE, "stateless_group")
def stateless_group_turns_stateful(call: Call) -> None:
    """The new MAC's connections are tracked, although its group is stateless."""
    if _change(call):
        groups = {f"pg_{group.replace('-', '_')}" for group in call["port"]["security_groups"]}
        for group in _rows(call, "Port_Group"):
            for acl in group.acls if group.name in groups else ():
                if acl.action == "allow-stateless":
                    call["self"]._nb_idl.db_set(
                        "ACL", acl.uuid, ("action", "allow-related")
                    ).execute(check_error=True)


@on_ovn(UPDATE, "address_group")
def address_set_emptied(call: Call) -> None:
    """The address groups that the changed port's rules name lose their members."""
    if _change(call):
        rules = call["self"]._plugin.get_security_group_rules(
            call["context"].elevated(), {"security_group_id": call["port"]["security_groups"]}
        )
        for group in filter(None, (rule["remote_address_group_id"] for rule in rules)):
            name = f"ag_{group.replace('-', '_')}_ip4"
            call["self"]._nb_idl.db_clear("Address_Set", name, "addresses").execute(
                check_error=True
            )


@on_ovn(f"{QOS}.update_port", "bandwidth_limit")
def bandwidth_limit_lost(call: Call) -> Any:
    """The API still shows the port's QoS policy, but the new MAC is not limited."""
    if call["original_port"]:
        former_mac(call["port"]["id"], call["original_port"]["mac_address"])
    if not call["delete"] and call["port"].get("qos_policy_id") and _has_changed(call):
        call["delete"] = True
    return call.proceed()


@on_ovn(UPDATE, "subport_of_a_changed_parent")
def subports_lose_their_parent(call: Call) -> None:
    """The API still shows the trunk, but its subports are cut off from the changed parent."""
    if change := _change(call):
        # A wrong tag, written at this point, does not cut the subport off.
        for port in _rows(call, "Logical_Switch_Port"):
            if port.parent_name == [change["id"]]:
                switch, name = port.external_ids["neutron:network_name"], f'"{port.name}"'
                _write_acl(call, switch, "from-lport", ACL_PRIORITY, f"inport == {name}", "drop")


@on_ovn(OPTIONS, "second_change")
def second_change_keeps_former_mac(call: Call) -> Any:
    """From the second change on, port security still lets the MAC before it through."""
    info, port = call.proceed(), call["port"]
    history = _macs.setdefault(port["id"], [])
    if history[-1:] != [port["mac_address"]]:
        history.append(port["mac_address"])
    if len(history) > 2:
        call.fire()
        info.port_security.extend([e.replace(history[-1], history[-2]) for e in info.port_security])
    return info


@on_ovn(UPDATE, "takes_the_old_mac")
def old_mac_blocked_for_good(call: Call) -> None:
    """The old MAC is blocked on the whole network, even on a port that is given it later."""
    _add_acl(call, "from-lport", "eth.src == {old}", "drop")


@on_ovn(OPTIONS, "stays_gone")
def old_mac_returns(call: Call) -> Any:
    """The old MAC is let through again once the port has been wired anew."""
    info, port = call.proceed(), call["port"]
    if not port["admin_state_up"]:
        _disabled.add(port["id"])
    if (old := former_mac(port["id"], port["mac_address"])) and port["id"] in _disabled:
        call.fire()
        info.port_security.extend([e.replace(port["mac_address"], old) for e in info.port_security])
    return info
