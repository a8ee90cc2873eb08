"""Say in words what `steps` would do to a server that has been surveyed."""

from hil.checks import results
from hil.model import Fidelity
from hil.snapshot import addresses_of, is_bound, mac_of, pairs_of
from hil.swap.guard import Survey
from hil.swap.journal import Baseline


def actions(survey: Survey) -> list[str]:
    rig, scenario, baseline = survey.rig, survey.scenario, survey.baseline
    assert baseline and rig.node.bmc
    late = "cut its power" if scenario.cut_power else "give up"
    probing = rig.node.wire and results.OLD_MAC_REFUSED.name not in scenario.skip_checks
    back = scenario.swap_back and rig.swapper.fidelity is not Fidelity.PHYSICAL
    addresses = ", ".join(addresses_of(baseline.port))
    steps = [
        f"lock the node, and put Ironic's node {baseline.node_uuid} in maintenance",
        f"ask the server to shut down, over {rig.node.bmc.protocol} at {rig.node.bmc.address}; "
        f"after {scenario.timeouts.shutdown:g} s, {late}",
        *survey.swapper_plan,
        *(
            _cloud_actions(survey, baseline)
            if scenario.update_cloud
            else ["tell the cloud nothing"]
        ),
        "switch the server on",
        probing and "send DHCP probes from the old and the new MAC",
        scenario.flush_peer_arp and "drop the peer's ARP entry for the server",
        f"check the wire, the guest, Ironic and Neutron for the new MAC and {addresses}",
        *(
            f"run {argv[0]} in the server, as the check {name}"
            for name, argv in scenario.commands.items()
        ),
        back and "shut down, put the old NIC and its MAC back, switch on and see the server work",
        not baseline.was_on and "shut the server down again, as it was found",
        "end the maintenance and unlock the node",
    ]
    return [step for step in steps if isinstance(step, str)]


def _cloud_actions(survey: Survey, baseline: Baseline) -> list[str]:
    port, nic = baseline.port, baseline.nic
    new = survey.rig.nic.spare_mac or "the new MAC"
    steps = [f"change the address of Ironic's port {nic.uuid} from {nic.mac} to {new}"]
    if nic.group_mac == nic.mac:
        steps.append(f"change the address of its port group {nic.group} too")
    if is_bound(port) and survey.scenario.workaround:
        steps.append(
            f"if Ironic cannot (ironic-bound-port): unbind Neutron's port {port['id']}, "
            "change the address, and bind the port again"
        )
    if survey.rig.swapper.fidelity is Fidelity.OTHER_NIC:
        steps.append("detach the VIF, give Ironic the new switch port, and attach the VIF again")
    if followers := sorted(ip for ip, mac in pairs_of(port) if mac == mac_of(port) == nic.mac):
        steps.append(f"if Neutron does not, move the address pairs {', '.join(followers)} to {new}")
    return steps
