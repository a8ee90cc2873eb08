"""The twins' topology: ports of each kind, and all that can refer to a port or its address.

The `Site` is built once. The twins are built on it one after the other, with the same names and
addresses, and end with the same MACs. So only their ids differ, and harm to the site shows too.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

from tempest.lib.common.utils import data_utils

from hil.snapshot import HOST, PAIRS, PROFILE, is_bound
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, binding_hosts, rule
from mac_update_tempest.tests.api.resources import OPTIONAL_ATTRIBUTES, VRRP_PAIRS, new_mac
from mac_update_tempest.tests.api.topologies import RouterMixin
from mac_update_tempest.tests.api.twins.comparison import Names
from mac_update_tempest.tests.tempest_internals import Json

# The ports' roles. Their MACs change in this order, so that no later update mends earlier harm.
SUBPORT, VM, OPEN, METAL, VIP = "subport", "vm", "open", "metal", "vip"
ROLES = (SUBPORT, VM, OPEN, METAL, VIP)
# A second virtual IP of the VM, whose port keeps its MAC.
STEADY_VIP = "steady-vip"
# The one port of each protocol that the group admits from anywhere, and that is forwarded.
SERVICE_PORT = 2222
VLAN = 42

# The addresses are from the ranges for documentation, and nothing dials them.
_ROUTED = "203.0.113.0/24"
# What Ironic writes for iPXE.
BOOT_OPTIONS = [
    {"opt_name": name, "opt_value": value, "ip_version": version}
    for name, value, version in (
        ("tag:!ipxe,67", "undionly.kpxe", 4),
        ("tag:ipxe,67", "http://192.0.2.69:8080/boot.ipxe", 4),
        ("66", "192.0.2.69", 4),
        ("150", "192.0.2.69", 4),
        ("server-ip-address", "192.0.2.69", 4),
        ("tag:!ipxe6,59", "tftp://[2001:db8::69]/snponly.efi", 6),
        ("tag:ipxe6,59", "http://[2001:db8::69]:8080/boot.ipxe", 6),
    )
]
# What Ironic writes for a port group. No switch has this name, so no driver acts on it.
_BOND = {
    "local_link_information": [
        {"switch_id": "02:00:00:00:00:99", "port_id": link, "switch_info": "mac-update-no-switch"}
        for link in ("Ethernet1/1", "Ethernet1/2")
    ],
    "local_group_information": {
        "id": "0c5e0a6e-5d0b-4a53-9c1e-7f1b2a9d4e60",
        "name": None,
        "bond_mode": "802.3ad",
        "bond_properties": {"bond_miimon": 100, "bond_xmit_hash_policy": "layer3+4"},
    },
}
# What Nova writes for an SR-IOV virtual function.
VIRTUAL_FUNCTION = {
    "pci_vendor_info": "8086:154c",
    "pci_slot": "0000:3b:02.1",
    "physical_network": "mac-update-no-network",
    "card_serial_number": "AB2012X00042",
    "pf_mac_address": "3c:fd:fe:00:00:01",
    "vf_num": 1,
}


class SiteTest(RouterMixin, base.PortUpdateTest):
    """A test class that can build a site."""

    features = {"binding-host": binding_hosts.FEATURE}


class Site:
    """What both twins share, on the network of a test class, which removes it at its end."""

    def __init__(
        self, test: type[SiteTest], hosts: Sequence[str], roles: Sequence[str] = ROLES
    ) -> None:
        """The VM's port is bound on the first of `hosts` that will have it."""
        self.test, self.admin, self.hosts, self.roles = test, test.admin, hosts, roles
        # Attributes of a role's port that replace the usual ones.
        self.overrides: dict[str, Json] = {}
        self.profiles: dict[str, Json] = {METAL: _BOND}
        self.paths = {"network": f"networks/{test.network['id']}"}
        self.paths["subnet"] = f"subnets/{test.subnet['id']}"
        self.addresses = {role: test.free_address()["ip_address"] for role in roles}
        self.vrrp_pair = {**VRRP_PAIRS[0], "ip_address": test.free_address()["ip_address"]}
        self.port_names = {role: new_name(role) for role in roles}
        self.macs = {role: new_mac() for role in roles}
        self.old_macs = {role: new_mac() for role in roles if role in ROLES}
        self.node = data_utils.rand_uuid()
        # Ironic and Nova write the profile, which no administrator may.
        self.service = None if test.lacks("service-role") else test.caller_with("service")
        self.subnets = [test.subnet]
        if self.has("ipv6"):
            self.subnets.append(test.create_subnet(test.network, "dhcpv6-stateless"))
            self.paths["subnet6"] = f"subnets/{self.subnets[1]['id']}"
        if self.has("security-group"):
            self._add_group()
        if self.has("qos"):
            self.add("policy", "qos/policies", name=new_name("qos"))
        if self.has("router"):
            self._add_router()
        if self.has("metering"):
            label = self.add("meter", "metering/metering-labels", name=new_name("meter"))
            counted = {"metering_label_id": label["id"], "source_ip_prefix": self.addresses[VM]}
            self.add("meter-rule", "metering/metering-label-rules", direction="egress", **counted)

    def has(self, feature: str) -> bool:
        return not self.test.lacks(feature)

    def id(self, name: str) -> str:
        return self.paths[name].rpartition("/")[2]

    def add(self, label: str, collection: str, /, **attributes: Any) -> Json:
        """Create a resource that every reading includes."""
        resource = self.test.create(collection, **attributes)
        self.paths[label] = f"{collection}/{resource['id']}"
        return resource

    def _add_group(self) -> None:
        """It admits ICMP from its members, UDP from the open port, and TCP to one port."""
        opened = [f"{self.addresses[OPEN]}/32"]
        by_address: Json = {"remote_ip_prefix": opened[0]}
        if self.has("security-groups-remote-address-group"):
            name = new_name("addresses")
            listed = self.add("address-group", "address-groups", name=name, addresses=opened)
            by_address = {"remote_address_group_id": listed["id"]}
        group = self.add("group", "security-groups", name=new_name("group"))
        common = {
            "direction": "ingress",
            "security_group_id": group["id"],
            "project_id": group["project_id"],
        }
        service = {
            "protocol": "tcp",
            "port_range_min": SERVICE_PORT,
            "port_range_max": SERVICE_PORT,
        }
        rules = [
            {"protocol": "icmp", "remote_group_id": group["id"]},
            {"protocol": "ipv6-icmp", "remote_group_id": group["id"], "ethertype": "IPv6"},
            {"protocol": "udp", **by_address},
            service,
            {**service, "ethertype": "IPv6"},
        ]
        body = {"security_group_rules": [{**common, **each} for each in rules]}
        with preparation.creating("a group's rules"):
            self.admin.require("POST", "security-group-rules", body)

    def _add_router(self) -> None:
        """It has a route through the VM, and two floating IPs that point nowhere yet."""
        router = self.add("router", "routers", name=new_name("router"))
        self.connect(self.test.subnet)
        settings: Json = {}
        if self.has("extraroute"):
            settings["routes"] = [{"destination": _ROUTED, "nexthop": self.addresses[VM]}]
        if self.has("floating-ips"):
            outside = self.test.external_network_id(self.test.addClassResourceCleanup)
            settings["external_gateway_info"] = {"network_id": outside}
        path = f"routers/{router['id']}"
        with preparation.creating("a router's gateway and route"):
            self.admin.require("PUT", path, {"router": settings})
        undone = {key: type(value)() for key, value in settings.items()}
        self.test.addClassResourceCleanup(self.admin.require, "PUT", path, {"router": undone})
        if self.has("floating-ips"):
            forwards = self.has("floating-ip-port-forwarding")
            for name in ("floating-ip", "forwarding-ip") if forwards else ("floating-ip",):
                self.add(name, "floatingips", floating_network_id=outside, **self.stamp(name))

    def connect(self, subnet: Json) -> None:
        """Give the router an interface on the subnet."""
        self.test.add_interface(
            {"id": self.id("router")}, subnet, self.test.addClassResourceCleanup
        )

    def stamp(self, kind: str) -> Json:
        """The attribute that carries the run's stamp, for a resource that has no name."""
        return {"description": new_name(kind)} if "description" in self.test.other_port else {}

    def attributes(self, role: str) -> Json:
        """What a port of the role is created with, as far as the cloud's ports have it."""
        test = self.test
        server = {"device_owner": "compute:nova", "device_id": test.device_id}
        filtered: Json = {"port_security_enabled": True}
        if "group" in self.paths:
            filtered["security_groups"] = [self.id("group")]
        wanted: Json = {
            VM: {
                **OPTIONAL_ATTRIBUTES,
                **server,
                **filtered,
                **self.resent(VM),
                "qos_policy_id": self.id("policy") if "policy" in self.paths else None,
            },
            OPEN: {**server, "port_security_enabled": False, "security_groups": []},
            METAL: {**server, **filtered, "extra_dhcp_opts": BOOT_OPTIONS, PAIRS: VRRP_PAIRS[1:]},
            # Not on the VM, since OVN would route the virtual IPs to this pair's MAC.
            SUBPORT: {**filtered, PAIRS: [self.vrrp_pair]},
        }.get(role, filtered) | self.overrides.get(role, {})
        return {
            **{key: value for key, value in wanted.items() if key in test.other_port},
            "name": self.port_names[role],
            "network_id": test.network["id"],
            "project_id": test.owner.project_id,
            "fixed_ips": [{"subnet_id": test.subnet["id"], "ip_address": self.addresses[role]}],
        }

    def resent(self, role: str) -> Json:
        """What goes beside the role's new MAC: the workaround for `pair-keeps-old-mac`."""
        if role != VM or PAIRS not in self.test.other_port:
            return {}
        virtual = [self.addresses[each] for each in (VIP, STEADY_VIP) if each in self.roles]
        return {PAIRS: [{"ip_address": address} for address in virtual]}


class Twin:
    """The site's ports, made with their final MACs or with their old ones, and their referrers."""

    def __init__(self, site: Site, with_old_macs: bool) -> None:
        self.site, self.admin = site, site.admin
        self.paths: dict[str, str] = {}
        self.lists: list[str] = []  # of what cannot be read alone
        self._removal = contextlib.ExitStack()
        site.test.addClassResourceCleanup(self.remove)
        wanted = {role: site.attributes(role) for role in site.roles}
        for role, mac in (site.macs | site.old_macs if with_old_macs else site.macs).items():
            wanted[role]["mac_address"] = mac
        binding = {HOST: site.node, base.VNIC_TYPE: "baremetal"} if site.has("binding") else {}
        if with_old_macs:
            # Nova makes this port before it knows the card, whose MAC Ironic sends as it binds.
            binding["mac_address"] = wanted[METAL].pop("mac_address")
        else:
            wanted[METAL].update(binding)
        # One by one, since stock ML2 answers 500 to a bulk request with `trusted`.
        for role, attributes in wanted.items():
            self._add(role, "ports", **attributes)
        if site.service and site.has("binding"):
            for role, profile in site.profiles.items():
                site.service.update_port({"id": self.id(role)}, {PROFILE: profile})
        if with_old_macs:
            self.update(METAL, binding)
        self._add_referrers()
        if site.hosts:
            self._bind_the_vm()

    def remove(self) -> None:
        self._removal.close()

    def id(self, name: str) -> str:
        return self.paths[name].rpartition("/")[2]

    def port(self, role: str) -> Json:
        return dict(self.admin.get(self.paths[role]))

    def update(self, role: str, attributes: Json) -> Json:
        return self.admin.update_port({"id": self.id(role)}, attributes)

    def names(self) -> Names:
        site = self.site
        paths = {**site.paths, **self.paths, "node": site.node}
        macs = {f"MAC of {role}": mac for role, mac in site.macs.items()}
        macs.update({f"old MAC of {role}": mac for role, mac in site.old_macs.items()})
        return Names({name: path.rpartition("/")[2] for name, path in paths.items()}, macs)

    def replace_mac(self, role: str) -> None:
        """Give a port its final MAC in the way that an operator must, unbinding it if need be."""
        request = {"mac_address": self.site.macs[role], **self.site.resent(role)}
        port = self.port(role)
        if not (HOST in port and is_bound(port)):
            self.update(role, request)
        elif port["device_owner"] == "trunk:subport":
            trunk, subports = self.paths["trunk"], {"sub_ports": [self._subport(role)]}
            self.admin.require("PUT", f"{trunk}/remove_subports", subports)
            self.update(role, request)
            self.admin.require("PUT", f"{trunk}/add_subports", subports)
        else:
            self.update(role, {HOST: ""})
            # While it was bound, a refusal came before any work was done.
            self.refuse_a_duplicate(role)
            self.update(role, request)
            self.update(role, {HOST: port[HOST]})

    def refuse_a_duplicate(self, role: str) -> None:
        """Ask for a MAC that is taken, which must be refused."""
        request = {
            "mac_address": self.site.test.other_port["mac_address"],
            **self.site.resent(role),
        }
        answer = self.admin.ask("PUT", self.paths[role], {"port": request})
        for complaint in rule.outcome_complaints(answer, [base.MAC_IN_USE, base.PORT_BOUND]):
            raise AssertionError(f"After PUT {request} on the port {role}: {complaint}")

    def _bind_the_vm(self) -> None:
        """Only a bound port can be logged, but with Open vSwitch its trunk cannot come or go."""
        site = self.site
        if not any(is_bound(self.update(VM, {HOST: host})) for host in site.hosts):
            raise binding_hosts.none_binds(site.test)
        if "trunk" in self.paths and site.test.backend() != "ovn":
            self._removal.callback(self.admin.ask, "PUT", self.paths[VM], {"port": {HOST: ""}})
        if site.has("logging") and "group" in site.paths:
            logged = {"resource_id": site.id("group"), "target_id": self.id(VM)}
            name = f"{site.port_names[VM]}-log"
            self._add(
                "log",
                "log/logs",
                name=name,
                resource_type="security_group",
                enabled=False,
                **logged,
            )

    def _add_referrers(self) -> None:
        site = self.site
        if site.has("trunk") and SUBPORT in site.roles:
            trunk = {"name": f"{site.port_names[VM]}-trunk", "sub_ports": [self._subport(SUBPORT)]}
            self._add("trunk", "trunks", port_id=self.id(VM), **trunk)
        if "floating-ip" in site.paths:
            target = {"port_id": self.id(VM), "fixed_ip_address": site.addresses[VM]}
            self.admin.require("PUT", site.paths["floating-ip"], {"floatingip": target})
        if "forwarding-ip" in site.paths:
            self._add(
                "forwarding",
                f"{site.paths['forwarding-ip']}/port_forwardings",
                internal_port_id=self.id(OPEN),
                internal_ip_address=site.addresses[OPEN],
                internal_port=SERVICE_PORT,
                external_port=SERVICE_PORT,
                protocol="tcp",
            )
        if site.has("local_ip"):
            local = {"local_port_id": self.id(VIP), "local_ip_address": site.addresses[VIP]}
            self._add("local-ip", "local_ips", name=f"{site.port_names[VIP]}-local", **local)
            path = f"{self.paths['local-ip']}/port_associations"
            self.admin.create(path, fixed_port_id=self.id(OPEN), fixed_ip=site.addresses[OPEN])
            self.lists.append(path)
            self._removal.callback(self.admin.delete, f"{path}/{self.id(OPEN)}")

    def _subport(self, role: str) -> Json:
        return {"port_id": self.id(role), "segmentation_type": "vlan", "segmentation_id": VLAN}

    def _add(self, label: str, collection: str, /, **attributes: Any) -> None:
        resource = self.site.test.create(collection, self._removal.callback, **attributes)
        self.paths[label] = f"{collection}/{resource['id']}"
