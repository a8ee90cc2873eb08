"""What other people, and bad days, can do while a swap is under way."""

from dataclasses import replace

from support.sample_server import NODE, PAIR_ADDRESS, SYSTEM_UUID

from hil.model import Mac, Power
from hil.snapshot import HOST, PAIRS
from hil.swap.journal import Journal

STRANGER, VRRP, MISTYPED = map(Mac, ("52:54:00:00:09:09", "02:00:5e:00:01:33", "3c:ec:ef:11:08:08"))


class Events:
    """Mixed into `History`. Each notes in `taken` or `kept` what the run must now respect."""

    # Changes that touch no claim.

    def add_pair(self):
        self._add_pair({"ip_address": f"192.0.2.{100 + len(self.kept)}", "mac_address": VRRP})

    def add_vrrp_mac_to_the_pair(self):
        self._add_pair({"ip_address": PAIR_ADDRESS, "mac_address": VRRP})

    def _add_pair(self, pair):
        if pair not in (pairs := self.world.neutron[PAIRS]):
            self.world.edit_port("vif-0", {PAIRS: [*pairs, pair]})
            self.kept[f"the pair {pair}"] = lambda: pair in self.world.neutron[PAIRS]

    def rename_port(self):
        if self.setting.loses_names:
            return
        self.world.edit_port("vif-0", {"name": "renamed"})
        self.kept["the port's name"] = lambda: self.world.neutron["name"] == "renamed"

    # Changes that take something from the run.

    def _take_node(self, claim, **fields):
        if claim not in self.taken:
            before = {name: getattr(self.world.ironic_node, name) for name in fields}
            self.world.edit_node(**fields)
            self.taken[claim] = lambda: self.world.edit_node(**before)

    def _take_port(self, claim, **fields):
        if claim not in self.taken:
            before = {name: self.world.neutron[name] for name in fields}
            self.world.edit_port("vif-0", fields)
            self.taken[claim] = lambda: self.world.edit_port("vif-0", before)

    def end_maintenance(self):
        # Before the run has seen its own maintenance, it cannot tell that from a write that failed.
        if self.directory and Journal.load(self.directory).state.in_maintenance:
            self.kept.pop("reason", None)
            self._take_node("maintenance", maintenance=False, maintenance_reason=None)

    def take_maintenance(self):
        node = lambda: self.world.ironic_node  # noqa: E731
        if "maintenance" not in self.taken:
            self._take_node("maintenance", maintenance=True, maintenance_reason="hands off")
            self.kept["reason"] = lambda: (
                (
                    "maintenance" not in self.taken
                    or node().maintenance_reason in ("hands off", None)
                )
                and ("maintenance" not in self.taken or node().maintenance)
            )

    def remove_instance(self):
        if self.world.ironic_node.instance:
            self._take_node("instance", instance=None)

    def rescue_node(self):
        self._take_node("provision state", provision_state="rescue")

    def give_port_to_another_device(self):
        self._take_port("vif", device_id="another")

    def bind_port_elsewhere(self):
        self._take_port("binding", **{HOST: "another-node"})

    def give_ironic_another_mac(self):
        if "mac" not in self.taken:
            before = self.world.ironic_nic.mac
            self.world.edit_nic("nic-0", mac=STRANGER)
            self.taken["mac"] = lambda: self.world.edit_nic("nic-0", mac=before)

    def move_the_bmcs_address(self):
        if self.setting.through_ironic:
            return
        self.world.system_uuid = "0d4c7a9e-5b21-4f63-8e17-92a6c3f0b5d8"
        self.taken["bmc"] = lambda: setattr(self.world, "system_uuid", SYSTEM_UUID)

    def give_up_the_lock(self):
        if self.runner.locks.reservations():
            self.runner.locks.reserved.clear()
            self.taken["lock"] = lambda: None

    def give_back(self):
        for claim in [claim for claim in self.taken if claim not in ("lock", "recorded power")]:
            self.taken.pop(claim)()

    # Nova's user, whom a lock stops.

    def _tenant_may(self):
        return self.world.instance and not self.world.instance.locked

    def tenant_stops(self):
        if self._tenant_may() and self.world.ironic_node.power is Power.ON:
            self.world.set_power_through_ironic(Power.OFF)
            self.taken["recorded power"] = lambda: None

    def tenant_reboots_hard(self):
        if self._tenant_may() and self.world.ironic_node.power is Power.ON:
            self.world.boot()

    # The technician, and bad days.

    def says_a_slip(self):
        self.label = [Mac(self.new_card[0][:-2] + "ee"), *self.new_card[1:]]

    def says_a_slip_in_the_last(self):
        self.label = [*self.new_card[:-1], Mac(self.new_card[-1][:-2] + "ee")]

    def says_a_strange_mac(self):
        self.label = [*self.new_card[:-1], MISTYPED]

    def says_the_old_macs(self):
        self.label = self.old_card

    def says_them_crossed(self):
        self.label = self.new_card[::-1]

    def leaves_the_old_card_in(self):
        self.fits = self.old_card

    def says_what_is_in(self):
        self.label = self.fits

    def answers_again(self):
        if not self.request_is_open:
            self.technician_answers()

    def cable_is_left_out(self):
        if not self.world.powered:
            self.world.unplugged.add(len(self.new_card) - 1)

    def owner_changes_the_address(self):
        if not (self.world.powered or self.world.static):
            self.world.own_addresses[0] = address = "192.0.2.77"
            fixed_ips = [{"ip_address": address, "subnet_id": "subnet-0"}]
            self.world.edit_port("vif-0", {"fixed_ips": fixed_ips})
            self.kept["the address"] = lambda: self.world.neutron["fixed_ips"] == fixed_ips

    def technician_goes_home(self):
        self.label = None

    def signal(self):
        self.runner.stop.set()

    def disk_fills(self):
        self.disk_is_full = True

    def switch_driver_fails(self):
        self.world.failing_binds = 1

    def inventory_is_edited(self):
        self.node = replace(self.node, swapper=NODE.swapper)


def _outage(service, seconds):
    return lambda history: history.world.down.update({service: history.world.clock.now + seconds})


OUTAGES = {
    f"{service}_is_away_for_{seconds}_s": _outage(service, seconds)
    for service in ("bmc", "ironic", "neutron", "nova")
    for seconds in (3, 1000)
}
for _name, _event in OUTAGES.items():
    setattr(Events, _name, _event)

PORT_EDITS = ("add_pair", "add_vrrp_mac_to_the_pair", "rename_port", "bind_port_elsewhere")
WRONG_ANSWERS = (
    "says_a_slip",
    "says_a_slip_in_the_last",
    "says_a_strange_mac",
    "says_the_old_macs",
    "says_them_crossed",
    "leaves_the_old_card_in",
)
EVENTS = (
    *PORT_EDITS,
    "end_maintenance",
    "take_maintenance",
    "remove_instance",
    "rescue_node",
    "give_port_to_another_device",
    "give_ironic_another_mac",
    "move_the_bmcs_address",
    "give_up_the_lock",
    "tenant_stops",
    "tenant_reboots_hard",
    *WRONG_ANSWERS,
    "says_what_is_in",
    "answers_again",
    "cable_is_left_out",
    "owner_changes_the_address",
    "second_user_tries",
    "technician_goes_home",
    "signal",
    "disk_fills",
    "switch_driver_fails",
    "inventory_is_edited",
    *OUTAGES,
)
