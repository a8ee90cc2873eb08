"""Give Ironic the card's MACs, and see Neutron follow."""

from collections.abc import Iterator

from hil.change import NicChange, Vif
from hil.model import Fidelity
from hil.snapshot import is_bound, pairs_of, subports_of
from hil.swap import update
from hil.swap.run import Run
from hil.swap.step import Step


def _describe(run: Run) -> Iterator[str]:
    for change in run.changes:
        if not (nic := change.nic):
            continue
        new = change.spare or "the new MAC"
        yield f"change the address of Ironic's port {nic.uuid} from {change.old} to {new}"
        if nic.group_mac == change.old:
            yield f"change the address of its port group {nic.group} too"
        if change.vif:
            yield from _describe_vif(run, change, change.vif, new)


def _describe_vif(run: Run, change: NicChange, vif: Vif, new: str) -> Iterator[str]:
    if change.leads and is_bound(vif.port) and run.scenario.workaround:
        yield (
            f"if Ironic cannot (ironic-bound-port): unbind Neutron's port {vif.id}, "
            "change the address, bind the port again and wait for that binding"
        )
    if run.record.declared_fidelity is Fidelity.OTHER_NIC or run.record.swapper == "standby":
        yield "detach the VIF, give Ironic the new switch port, and attach the VIF again"
    if followers := sorted(ip for ip, mac in pairs_of(vif.port) if mac == change.old):
        yield f"if Neutron does not, move the address pairs {', '.join(followers)} to {new}"
    if subports := [port for port, mac in subports_of(vif.port).items() if mac == change.old]:
        yield f"move the trunk's subports {', '.join(subports)} to {new}"


UPDATE_CLOUD = Step(
    "update-cloud",
    update.update_cloud,
    _describe,
    applies=lambda run: run.scenario.update_cloud,
    make_safe=update.leave_cloud_true,
)
RESTORE_CLOUD = Step(
    "restore-cloud",
    update.reconcile_cloud,
    lambda run: ["give Ironic and Neutron the old MAC again"],
    applies=lambda run: run.state.disturbed,
    make_safe=update.leave_cloud_true,
)
