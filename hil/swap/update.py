"""Bring Ironic and Neutron to the card that is fitted, from whatever state a crash left them in."""

from hil.change import NicChange, Vif
from hil.checks import cloud as cloud_checks
from hil.checks import results
from hil.errors import CloudError, Unavailable
from hil.model import Mac
from hil.record import Blame, CheckResult
from hil.snapshot import BINDING, PAIRS, VIF_TYPE, Port, is_bound, mac_of, pairs_of, subports_of
from hil.swap import _binding
from hil.swap.guard import _rules
from hil.swap.run import Run

# How Ironic reports that Neutron refused the MAC.
NEUTRON_REFUSED = "Update MAC address on port"
_UPDATE, _PAIRS = results.IRONIC_UPDATE, results.ADDRESS_PAIRS


def update_cloud(run: Run) -> str:
    """Try Ironic's own way first and judge it, then work around what is known to be broken."""
    for change in _prepared(run):
        if _UPDATE.name not in change.judged:
            _try_ironic_alone(run, change)
        verdict = change.judged[_UPDATE.name]
        if verdict.deviation and not run.scenario.workaround:
            raise CloudError("Ironic cannot update a bound port, and the workaround is turned off")
        _tell_ironic(run, change, change.fitted)
        _follow_switch_port(run, change)
        if vif := change.vif:
            _await_neutron(run, change, vif)
            _finish_port(run, change, vif)
    _binding.await_bindings(run)
    worked_around = any(one.judged[_UPDATE.name].deviation for one in run.changes if one.nic)
    return "unbound the port, patched Ironic, bound it again" if worked_around else ""


def reconcile_cloud(run: Run) -> None:
    """The same end state, by any means: for putting things right."""
    _reconcile(run)
    _binding.await_bindings(run)


def leave_cloud_true(run: Run) -> None:
    """Like `reconcile_cloud`, but without waiting for the bindings."""
    _reconcile(run)


def _reconcile(run: Run) -> None:
    for change in _prepared(run):
        if change.new:
            unjudged = _UPDATE.not_run("the cloud was updated during a clean-up")
            change.judged.setdefault(_UPDATE.name, unjudged)
        _give(run, change, change.fitted)
        if change.vif:
            _finish_port(run, change, change.vif)


def _prepared(run: Run) -> list[NicChange]:
    """The changes that Ironic has a port for, once nobody else has their MACs."""
    nics = run.claims.look().nics
    known = [(change, nics[change.nic.uuid]) for change in run.changes if change.nic]
    for change, nic in known:
        if nic.mac != change.fitted:
            _rules.require_unused(run.cloud, change.fitted, change, run.changes)
    for change, nic in known:
        # A technician who mixed up the card's ports has corrected that. No MAC may stand twice.
        if any(other.fitted == nic.mac for other in run.changes if other is not change):
            _give(run, change, Mac.random())
    return [change for change, _ in known]


def _try_ironic_alone(run: Run, change: NicChange) -> None:
    vif = change.vif
    before = run.claims.port_as_last_read(vif) if vif else None
    if vif and before and is_bound(vif.port) and not is_bound(before):
        verdict = _UPDATE.not_run("the port was no longer bound, which would hide a failure")
    else:
        try:
            verdict = _patch_and_judge(run, change, before)
        except Unavailable:
            raise
        except CloudError as error:
            change.judged[_UPDATE.name] = verdict = _judge_refusal(run, vif, before, error)
            if not verdict.deviation:
                raise
    change.judged[_UPDATE.name] = verdict
    run.journal.save()


def _patch_and_judge(run: Run, change: NicChange, before: Port | None) -> CheckResult:
    # After a crash, a patch of this run's may have gone through already.
    if not (run.claims.set_ironic_mac(change, change.fitted) or change.fitted in change.written):
        return _UPDATE.not_run("someone else gave Ironic the new MAC")
    if not (before and (vif := change.vif)):
        return _UPDATE.passed("Ironic took the new MAC of a port that has no VIF of its own")
    after = run.clock.settle(
        lambda: run.claims.port(vif),
        lambda now: is_bound(now) or not is_bound(before),
        run.timeouts.cloud,
    )
    if is_bound(before) and not is_bound(after):
        return _UPDATE.failed(Blame.CLOUD, "Ironic took the new MAC, and left the port unbound")
    if not change.leads:
        return _UPDATE.passed("Ironic took the new MAC; its port group keeps its own")
    state = "bound" if is_bound(before) else before[VIF_TYPE]
    return _UPDATE.passed(f"Ironic took the new MAC of a port that was {state}")


def _judge_refusal(
    run: Run, vif: Vif | None, before: Port | None, error: CloudError
) -> CheckResult:
    if vif and before and is_bound(before) and error.status == 500:
        after = run.claims.port_as_last_read(vif)
        unchanged = all(before.get(key) == after.get(key) for key in ("mac_address", *BINDING))
        if unchanged and NEUTRON_REFUSED in str(error):
            seen = "Ironic answered 500 to the new MAC of a bound port"
            return _UPDATE.deviated("ironic-bound-port", seen, run.journal.tolerance)
    return _UPDATE.failed(Blame.CLOUD, str(error))


def _tell_ironic(run: Run, change: NicChange, mac: Mac) -> None:
    if change.vif and change.leads:
        _binding.unbind(run, change, change.vif, unless=lambda port: _ironic_has(run, change, mac))
    run.claims.set_ironic_mac(change, mac)


def _ironic_has(run: Run, change: NicChange, mac: Mac) -> bool:
    assert change.nic
    nic = run.claims.present.nics[change.nic.uuid]
    return nic.mac == mac and (change.nic.group_mac != change.old or nic.group_mac == mac)


def _give(run: Run, change: NicChange, mac: Mac) -> None:
    _tell_ironic(run, change, mac)
    _follow_switch_port(run, change)
    # Ironic tells Neutron before it saves, so a crash of Ironic can leave Neutron ahead.
    if change.vif:
        _tell_neutron(run, change, change.vif, change.port_mac_for(mac))


def _tell_neutron(run: Run, change: NicChange, vif: Vif, mac: Mac) -> None:
    _binding.unbind(run, change, vif, unless=lambda port: mac_of(port) == mac)
    run.claims.update_port(
        change, vif, lambda port: {} if mac_of(port) == mac else {"mac_address": mac}
    )


def _await_neutron(run: Run, change: NicChange, vif: Vif) -> None:
    """Neutron must follow Ironic by itself, except where Ironic had nothing to pass on."""
    assert change.nic
    unaddressed_group = change.nic.group and not change.nic.group_mac
    if unaddressed_group or change.fitted not in change.written or change.moving_vif:
        _tell_neutron(run, change, vif, change.port_mac)
    elif mac_of(run.claims.port_as_last_read(vif)) != change.port_mac:
        run.clock.settle(
            lambda: mac_of(run.claims.port(vif)), change.port_mac.__eq__, run.timeouts.cloud
        )


def _finish_port(run: Run, change: NicChange, vif: Vif) -> None:
    # The pairs go first: on OVN a stale one makes the bind fail.
    _repair_pairs(run, change, vif)
    _move_subports(run, change, vif)
    _binding.rebind(run, change, vif)
    change.moving_vif = False


def _repair_pairs(run: Run, change: NicChange, vif: Vif) -> None:
    """Move the pairs that had the port's MAC. Pairs that others added meanwhile stay."""

    def moved(port: Port) -> Port:
        if mac_of(port) != change.port_mac:
            return {}
        if vif is change.vif and change.new and pairs_of(vif.port):
            judged = cloud_checks.address_pairs(vif.port, port, mac_of(port), run.journal.tolerance)
            change.judged.setdefault(_PAIRS.name, judged)
        if (wanted := vif.pairs_for(port, change.port_mac)) == pairs_of(port):
            return {}
        return {PAIRS: [{"ip_address": ip, "mac_address": mac} for ip, mac in sorted(wanted)]}

    run.claims.update_port(change, vif, moved)


def _move_subports(run: Run, change: NicChange, vif: Vif) -> None:
    """A VLAN interface has its card's MAC, so a trunk's subports are often given it too."""
    subports = subports_of(run.claims.present.ports[vif.id]) if change.leads else {}
    for port_id, mac in subports.items():
        if port_id not in change.subports and mac in {change.old, *vif.own_macs} - {change.fitted}:
            change.subports[port_id] = Vif(run.cloud.port(port_id))
        if subport := change.subports.get(port_id):
            _tell_neutron(run, change, subport, change.port_mac)
            _repair_pairs(run, change, subport)
            _binding.rebind(run, change, subport)


def _follow_switch_port(run: Run, change: NicChange) -> None:
    """Only attaching the VIF makes Ironic give Neutron a new switch port."""
    if not (change.nic and (change.link or change.link_moved)):
        return
    link = change.link or change.nic.link
    if dict(run.claims.look().nics[change.nic.uuid].link) != dict(link):
        run.claims.detach_vif(change)
        run.claims.set_link(change, link)
    if change.vif and not run.claims.look().nics[change.nic.uuid].vif:
        # Even if its binding failed: see the deviation ironic-attach-resets-mac.
        _binding.clear_host(run, change, change.vif)
        run.claims.attach_vif(change)
