"""The harness's cloud client, acting on a `World`.

tests/lab/swap/test_model_contract.py holds it to the real Ironic and Neutron.
"""

from dataclasses import replace

from hil.errors import (
    CloudError,
    PortChanged,
)
from hil.model import (
    Mac,
    Power,
)
from hil.snapshot import HOST, PAIRS, Instance, IronicPort


class FakeCloud:
    def __init__(self, world):
        self.world = world

    def describe(self):
        return {"endpoint": "https://keystone.example/v3"}

    def rights(self):
        return self.world.rights

    def node(self, name):
        self.world.reach("ironic")
        return self.world.ironic_node

    def ironic_ports(self, node):
        self.world.reach("ironic")
        return list(self.world.nics)

    def port(self, port_id):
        self.world.reach("neutron")
        if not (port := self.world.ports.get(port_id)):
            raise CloudError("PortNotFound", 404)
        port = {**port, PAIRS: [dict(pair) for pair in port[PAIRS]]}
        if subports := port.pop("subports", None):
            macs = {key: self.world.ports[key]["mac_address"] for key in subports}
            listed = [{"port_id": key, "mac_address": mac} for key, mac in macs.items()]
            port["trunk_details"] = {"sub_ports": listed}
        return port

    def subnet(self, subnet_id):
        return {"enable_dhcp": True}

    def holders(self, mac, network_id):
        found = {"other": self.world.taken[mac]} if mac in self.world.taken else {}
        for server in (one for one in self.world.rack if one is not self.world):
            ironic = [nic.mac for nic in server.nics]
            if mac in (*ironic, *(port["mac_address"] for port in server.ports.values())):
                found[server.ironic_node.uuid] = f"a port of {server.ironic_node.uuid}"
        return found

    def node_with(self, mac):
        having = (one for one in self.world.rack if mac in (nic.mac for nic in one.nics))
        return next((one.ironic_node.uuid for one in having if one is not self.world), None)

    def inspection(self, node):
        return {"interfaces": [{"mac_address": mac} for mac in self.world.inspected]}

    def dead_agents(self, host):
        return ["ironic-neutron-agent"] if "dead-agent" in self.world.bugs else []

    def set_mark(self, node, mark):
        with self.world.write("ironic", "mark"):
            self.world.edit_node(mark=mark)

    def set_maintenance(self, node, reason):
        what = "end of maintenance" if reason is None else "maintenance"
        with self.world.write("ironic", what):
            self.world.edit_node(maintenance=reason is not None, maintenance_reason=reason)

    def set_power(self, node, state):
        with self.world.write("ironic", f"power {state.value}"):
            self.world.set_power_through_ironic(state)

    def shut_down(self, node, timeout):
        with self.world.write("ironic", "shut down"):
            if "ignores-shutdown" in self.world.bugs:
                self.world.clock.now += timeout
                self.world.edit_node(last_error="Failed to change power state")
            else:
                self.world.set_power_through_ironic(Power.OFF)

    def create_nic(self, node, mac):
        if self.holders(mac, ""):
            raise CloudError("MACAlreadyExists", 409)
        with self.world.write("ironic", "ironic"):
            self.world.nics.append(IronicPort(f"nic-{mac}", mac))
        return f"nic-{mac}"

    def delete_nic(self, nic):
        with self.world.write("ironic", "ironic"):
            self.world.nics.remove(self._nic(nic))

    def set_nic_mac(self, nic, mac):
        with self.world.write("ironic", "ironic"):
            found = self._nic(nic)
            if found.vif and not found.group:
                self._tell_neutron(found.vif, mac)
            others = (one for server in self.world.rack for one in server.nics if one is not found)
            if any(other.mac == mac for other in others):
                raise CloudError("MACAlreadyExists", 409)
            self.world.edit_nic(nic, mac=mac)

    def set_group_mac(self, group, mac):
        with self.world.write("ironic", "ironic"):
            members = [nic for nic in self.world.nics if nic.group == group]
            self._tell_neutron(members[0].vif, mac)
            for nic in members:
                self.world.edit_nic(nic.uuid, group_mac=mac)

    def set_nic_link(self, nic, link):
        with self.world.write("ironic", "ironic"):
            self.world.edit_nic(nic, link=link)

    def detach_vif(self, node, vif):
        with self.world.write("ironic", "ironic"):
            if self.world.ironic_node.provision_state == "active":
                self._reset(vif)
            for nic in [nic for nic in self.world.nics if nic.vif == vif]:
                self.world.edit_nic(nic.uuid, vif=None)

    def attach_vif(self, node, vif, nic):
        with self.world.write("ironic", "ironic"):
            now = self._nic(nic.uuid)
            self.world.reach("neutron")
            self.world.edit_port(vif, {"mac_address": now.mac})
            if self.world.ports[vif][HOST]:  # ironic-attach-resets-mac
                self._reset(vif)
            profile = {"local_link_information": [now.link]}
            self.world.edit_port(vif, {HOST: node, "binding:profile": profile})
            self.world.edit_nic(nic.uuid, vif=vif)

    def update_port(self, port_id, changes, revision=None):
        self.world.before_port_update(port_id)
        self.world.reach("neutron")
        if revision not in (None, self.world.ports[port_id]["revision_number"]):
            raise PortChanged("RevisionNumberConstraintFailed", 412)
        with self.world.write("neutron", "neutron"):
            self.world.edit_port(port_id, changes)

    def instance(self, instance_id):
        self.world.reach("nova")
        return self.world.instance

    def set_instance_lock(self, instance_id, reason):
        if "lock-forbidden" in self.world.bugs:
            raise CloudError("Policy doesn't allow os_compute_api:os-lock-server:lock", 403)
        with self.world.write("nova", "lock" if reason else "unlock"):
            self.world.instance = Instance("ACTIVE", bool(reason), reason)

    def start_instance(self, instance_id):
        with self.world.write("nova", "start"):
            self.world.instance = replace(self.world.instance, status="ACTIVE")

    def reboot_instance(self, instance_id):
        with self.world.write("nova", "power on"):
            if "no-reboot" not in self.world.bugs:
                self.world.boot()

    def _nic(self, uuid):
        return next(nic for nic in self.world.nics if nic.uuid == uuid)

    def _reset(self, vif):
        self.world.reach("neutron")
        self.world.edit_port(vif, {HOST: "", "binding:profile": {}})
        self.world.edit_port(vif, {"mac_address": Mac.random()})

    def _tell_neutron(self, vif, mac):
        world = self.world
        host = world.ports[vif][HOST]
        try:
            world.reach("neutron")
            if "ironic-bound-port" not in world.bugs:
                world.edit_port(vif, {HOST: ""})
            world.edit_port(vif, {"mac_address": mac})
            if "left-unbound" not in world.bugs:
                world.edit_port(vif, {HOST: host})
        except CloudError:
            raise CloudError(f"Update MAC address on port: {vif} failed.", 500) from None
