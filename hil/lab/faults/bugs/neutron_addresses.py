"""The update mishandles the port's IP addresses."""

import time
from typing import Any

from .kit import Call, fault
from .port_update import Port, Update, on_mac_change

SEVERAL = "test_port_keeps_its_addresses"
MODES = "test_ipv6_addresses_of_each_mode"
FREE_FOR_SECONDS = 0.3


def _subnet(update: Update, address: dict[str, str]) -> dict[str, Any]:
    return dict(update.plugin.get_subnet(update.context, address["subnet_id"]))


@on_mac_change(SEVERAL, when=lambda port: port["fixed_ips"])
def addresses_wiped(update: Update) -> Port:
    """A request with only a MAC removes the port's addresses (Neutron bug 1684038)."""
    return update.also({"fixed_ips": []})


@on_mac_change(SEVERAL, when=lambda port: len({ip["subnet_id"] for ip in port["fixed_ips"]}) > 1)
def second_subnet_lost(update: Update) -> Port:
    """Only the addresses of one subnet survive."""
    addresses = update.old["fixed_ips"]
    first = addresses[0]["subnet_id"]
    return update.also({"fixed_ips": [ip for ip in addresses if ip["subnet_id"] == first]})


@on_mac_change("without_an_address", when=lambda port: not port["fixed_ips"])
def address_invented(update: Update) -> Port:
    """A port without an address is given one."""
    subnets = update.plugin.get_subnets(update.context, {"network_id": [update.old["network_id"]]})
    return update.also({"fixed_ips": [{"subnet_id": subnet["id"]} for subnet in subnets[:1]]})


@on_mac_change("never_free", when=lambda port: port["fixed_ips"])
def address_briefly_free(update: Update) -> Port:
    """The addresses are released, and taken again a moment later."""
    update.write({"fixed_ips": []})
    time.sleep(FREE_FOR_SECONDS)
    return update.also({"fixed_ips": update.old["fixed_ips"]})


@on_mac_change(SEVERAL, when=lambda port: port["fixed_ips"])
def address_unreserved(update: Update) -> Port:
    """The port still shows its addresses, but the allocator counts them as free."""
    response = dict(update.proceed())
    update.fire()
    for address in response["fixed_ips"]:
        update.execute(
            "DELETE FROM ipamallocations WHERE ip_address = :ip_address AND ipam_subnet_id IN "
            "(SELECT id FROM ipamsubnets WHERE neutron_subnet_id = :subnet_id)",
            **address,
        )
    return response


@fault("neutron.db.ipam_pluggable_backend:IpamPluggableBackend.update_port_with_ips", MODES)
def slaac_address_stale(call: Call) -> Any:
    """A SLAAC address keeps the old MAC (Neutron bug 1671548)."""
    port, mac = call["db_port"], call["new_mac"]
    derived = any("ff:fe" in str(address.ip_address) for address in port.fixed_ips)
    if derived and mac and mac != port.mac_address:
        call.fire()
        call["new_mac"] = None
    return call.proceed()


@on_mac_change(MODES)
def stateful_address_replaced(update: Update) -> Port:
    """A stateful DHCPv6 address is allocated anew, as if it were derived from the MAC."""
    response = dict(update.proceed())
    for address in response["fixed_ips"]:
        if _subnet(update, address)["ipv6_address_mode"] == "dhcpv6-stateful":
            update.fire()
            rest = [ip for ip in response["fixed_ips"] if ip != address]
            update.write({"fixed_ips": rest})
            response = update.write({"fixed_ips": [*rest, {"subnet_id": address["subnet_id"]}]})
    return response


@on_mac_change(MODES)
def stateless_address_lost(update: Update) -> Port:
    """The address of a stateless DHCPv6 subnet is removed, and not derived again."""
    response = dict(update.proceed())
    for address in response["fixed_ips"]:
        if _subnet(update, address)["ipv6_address_mode"] == "dhcpv6-stateless":
            update.fire()
            statement = "DELETE FROM ipallocations WHERE port_id = :id AND subnet_id = :subnet"
            update.execute(statement, subnet=address["subnet_id"])
    return response


@on_mac_change("waits_for_the_host", when=lambda port: port.get("ip_allocation") == "deferred")
def deferred_address_skipped(update: Update) -> Port:
    """A host that is sent with the MAC allocates no address (Neutron bug 1811905)."""
    if update.request.get("binding:host_id"):
        return update.also({"fixed_ips": []})
    return dict(update.proceed())


@on_mac_change("test_addresses_in_the_same_request")
def mac_outlives_refused_address(update: Update) -> Port:
    """The MAC is committed before the request's addresses are looked at."""
    if "fixed_ips" in update.request:
        update.fire()
        update.write({"mac_address": update.request["mac_address"]})
    return dict(update.proceed())
