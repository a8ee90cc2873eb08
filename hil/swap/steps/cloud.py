"""Bring Ironic and Neutron to the card that is fitted, from whatever state a crash left them in."""

from collections.abc import Iterator

from hil.change import NicChange, Vif
from hil.checks.cloud import ADDRESS_PAIRS, IRONIC_UPDATE, address_pairs
from hil.errors import CloudError, Unavailable
from hil.model import PLACEHOLDER_PREFIX, Doubt, Mac
from hil.record import Blame, CheckResult
from hil.snapshot import BINDING, PAIRS, VIF_TYPE, Port, is_bound, mac_of, pairs_of, subports_of
from hil.swap.guard import rules
from hil.swap.run import Run, Step
from hil.swap.steps import binding
from hil.swap.stopping import NeedsPerson

# How Ironic reports that Neutron refused the MAC.
NEUTRON_REFUSED = "Update MAC address on port"
_REMEDIES = {
    "ironic-bound-port": "we unbound the port for its update, and bound it again.",
    "pair-keeps-old-mac": "we moved the address pairs to the new MAC.",
}


def _update(run: Run) -> None:
    """Try Ironic's own way first and judge it, then work around what is known to be broken."""
    for change in _prepared(run):
        if change.new:
            _take_new_mac(run, change)
        else:
            _put_right(run, change)
    binding.await_bindings(run)
    seen = {one.deviation for change in run.changes for one in change.judged.values()}
    run.record.worked_around = {name: _REMEDIES[name] for name in _REMEDIES if name in seen}


def leave_true(run: Run) -> None:
    """Reach the same end by any means, without judging it or waiting for the bindings."""
    for change in _prepared(run, wait=False):
        if change.new:
            unjudged = IRONIC_UPDATE.not_run("the cloud was updated during a clean-up")
            change.judged.setdefault(IRONIC_UPDATE.name, unjudged)
        _put_right(run, change)


def _take_new_mac(run: Run, change: NicChange) -> None:
    if IRONIC_UPDATE.name not in change.judged:
        _try_ironic_alone(run, change)
    if change.judged[IRONIC_UPDATE.name].deviation and not run.scenario.workaround:
        raise CloudError("Ironic cannot update a bound port, and the workaround is turned off")
    _tell_ironic(run, change, change.fitted)
    _follow_switch_port(run, change)
    if vif := change.vif:
        _await_neutron(run, change, vif)
        _finish_port(run, change, vif)


def _put_right(run: Run, change: NicChange) -> None:
    _give(run, change, change.fitted)
    if change.vif:
        _finish_port(run, change, change.vif)


def _prepared(run: Run, wait: bool = True) -> list[NicChange]:
    """Free the card's MACs for their ports, and list the changes that Ironic has a port for."""
    ports = run.claims.look().ironic_ports
    known = [(one, ports[one.ironic_port.uuid].mac) for one in run.changes if one.ironic_port]
    behind = [(change, present) for change, present in known if present != change.fitted]

    def taken() -> str | None:
        causes = (rules.in_use(run.cloud, one.fitted, one, run.changes) for one, _ in behind)
        return next(filter(None, causes), None)

    if cause := taken():
        if not run.typed:
            raise CloudError(cause)
        # Two servers may each have the other's MAC. Once one lets go, both can be put right.
        # The old MAC is let go only if the user insists, since this may be a slip.
        insists = wait and (run.taken_up or run.accepts(Doubt.MAC_IN_USE))
        leaving = [(one, present) for one, present in behind if present != one.old or insists]
        for change, present in leaving:
            if not Mac(present).is_placeholder:
                _park(run, change)
        timeout = run.timeouts.cloud if wait and leaving else 0
        if cause := run.clock.settle(
            taken, lambda now: not now, timeout, what="the MAC to be free"
        ):
            raise NeedsPerson(f"{cause}. If a run is changing its card too, resume both runs")
    for change, present in behind:
        # The card's ports were mixed up, and no MAC may stand twice.
        if any(other.fitted == present for other in run.changes):
            _park(run, change)
    return [change for change, _ in known]


def _park(run: Run, change: NicChange) -> None:
    """Give the port a MAC that no card has."""
    _give(run, change, Mac.random(PLACEHOLDER_PREFIX))


def _try_ironic_alone(run: Run, change: NicChange) -> None:
    vif = change.vif
    before = run.claims.port_as_last_read(vif) if vif else None
    if vif and before and is_bound(vif.port) and not is_bound(before):
        verdict = IRONIC_UPDATE.not_run("the port was no longer bound, which would hide a failure")
    else:
        try:
            verdict = _patch_and_judge(run, change, before)
        except Unavailable:
            raise
        except CloudError as error:
            change.judged[IRONIC_UPDATE.name] = verdict = _judge_refusal(run, vif, before, error)
            if not verdict.deviation:
                raise
    change.judged[IRONIC_UPDATE.name] = verdict
    run.journal.save()


def _patch_and_judge(run: Run, change: NicChange, before: Port | None) -> CheckResult:
    # After a crash, a patch of this run's may have gone through already.
    if not (run.write.set_ironic_mac(change, change.fitted) or change.fitted in change.written):
        return IRONIC_UPDATE.not_run("someone else gave Ironic the new MAC")
    if not (before and (vif := change.vif)):
        return IRONIC_UPDATE.passed("Ironic took the new MAC of a port that has no VIF of its own")
    after = run.clock.settle(
        lambda: run.claims.port(vif),
        lambda now: is_bound(now) or not is_bound(before),
        run.timeouts.cloud,
        what=f"port {vif.id} to be bound again",
    )
    if is_bound(before) and not is_bound(after):
        return IRONIC_UPDATE.failed(
            Blame.CLOUD, "Ironic took the new MAC, and left the port unbound"
        )
    if not change.leads:
        return IRONIC_UPDATE.passed("Ironic took the new MAC; its port group keeps its own")
    state = "bound" if is_bound(before) else before[VIF_TYPE]
    return IRONIC_UPDATE.passed(f"Ironic took the new MAC of a port that was {state}")


def _judge_refusal(
    run: Run, vif: Vif | None, before: Port | None, error: CloudError
) -> CheckResult:
    if vif and before and is_bound(before) and error.status == 500:
        after = run.claims.port_as_last_read(vif)
        unchanged = all(before.get(key) == after.get(key) for key in ("mac_address", *BINDING))
        if unchanged and NEUTRON_REFUSED in str(error):
            seen = "Ironic answered 500 to the new MAC of a bound port"
            return IRONIC_UPDATE.deviated("ironic-bound-port", seen, run.journal.tolerance)
    return IRONIC_UPDATE.failed(Blame.CLOUD, str(error))


def _tell_ironic(run: Run, change: NicChange, mac: Mac) -> None:
    if change.vif and change.leads:
        binding.unbind(run, change, change.vif, unless=lambda port: _ironic_has(run, change, mac))
    run.write.set_ironic_mac(change, mac)


def _ironic_has(run: Run, change: NicChange, mac: Mac) -> bool:
    assert change.ironic_port
    nic = run.claims.present.ironic_ports[change.ironic_port.uuid]
    return nic.mac == mac and (change.ironic_port.group_mac != change.old or nic.group_mac == mac)


def _give(run: Run, change: NicChange, mac: Mac) -> None:
    _tell_ironic(run, change, mac)
    _follow_switch_port(run, change)
    # Ironic tells Neutron before it saves, so a crash of Ironic can leave Neutron ahead.
    if change.vif:
        _tell_neutron(run, change, change.vif, change.port_mac_for(mac))


def _tell_neutron(run: Run, change: NicChange, vif: Vif, mac: Mac) -> None:
    binding.unbind(run, change, vif, unless=lambda port: mac_of(port) == mac)
    run.write.update_port(
        change, vif, lambda port: {} if mac_of(port) == mac else {"mac_address": mac}
    )


def _await_neutron(run: Run, change: NicChange, vif: Vif) -> None:
    """Neutron must follow Ironic by itself, except where Ironic had nothing to pass on."""
    assert change.ironic_port
    unaddressed_group = change.ironic_port.group and not change.ironic_port.group_mac
    present = mac_of(run.claims.port_as_last_read(vif))
    # A crash of Ironic can have left Neutron with an answer that has been corrected since.
    corrected = present in vif.written and present != change.port_mac
    if unaddressed_group or change.fitted not in change.written or change.moving_vif or corrected:
        _tell_neutron(run, change, vif, change.port_mac)
    elif present != change.port_mac:
        run.clock.settle(
            lambda: mac_of(run.claims.port(vif)),
            change.port_mac.__eq__,
            run.timeouts.cloud,
            what="Neutron to take the MAC from Ironic",
        )


def _finish_port(run: Run, change: NicChange, vif: Vif) -> None:
    # The pairs go first: on OVN a stale one makes the bind fail.
    _repair_pairs(run, change, vif)
    _move_subports(run, change, vif)
    binding.rebind(run, change, vif)
    change.moving_vif = False


def _repair_pairs(run: Run, change: NicChange, vif: Vif) -> None:
    """Move the pairs that had the port's MAC. Pairs that others added meanwhile stay."""

    def moved(port: Port) -> Port:
        if mac_of(port) != change.port_mac:
            return {}
        if vif is change.vif and change.new and pairs_of(vif.port):
            judged = address_pairs(vif.port, port, mac_of(port), run.journal.tolerance)
            change.judged.setdefault(ADDRESS_PAIRS.name, judged)
        if (wanted := vif.pairs_for(port, change.port_mac)) == pairs_of(port):
            return {}
        return {PAIRS: [{"ip_address": ip, "mac_address": mac} for ip, mac in sorted(wanted)]}

    run.write.update_port(change, vif, moved)


def _move_subports(run: Run, change: NicChange, vif: Vif) -> None:
    """A VLAN interface has its card's MAC, so a trunk's subports are often given it too."""
    subports = subports_of(run.claims.present.ports[vif.id]) if change.leads else {}
    for port_id, mac in subports.items():
        if port_id not in change.subports and mac in {change.old, *vif.own_macs} - {change.fitted}:
            change.subports[port_id] = Vif(run.cloud.port(port_id))
        if subport := change.subports.get(port_id):
            _tell_neutron(run, change, subport, change.port_mac)
            _repair_pairs(run, change, subport)
            binding.rebind(run, change, subport)


def _follow_switch_port(run: Run, change: NicChange) -> None:
    """Only attaching the VIF makes Ironic give Neutron a new switch port."""
    if not (change.ironic_port and (change.link or change.link_moved)):
        return
    link = change.link or change.ironic_port.link
    if dict(run.claims.look().ironic_ports[change.ironic_port.uuid].link) != dict(link):
        run.write.detach_vif(change)
        run.write.set_link(change, link)
    if change.vif and not run.claims.look().ironic_ports[change.ironic_port.uuid].vif:
        # Even if its binding failed: see the deviation ironic-attach-resets-mac.
        binding.clear_host(run, change, change.vif)
        run.write.attach_vif(change)


def _describe(run: Run) -> Iterator[str]:
    for change in run.changes:
        if not (port := change.ironic_port):
            continue
        new = change.spare or "the new MAC"
        yield f"change the address of Ironic's port {port.uuid} from {change.old} to {new}"
        if port.group_mac == change.old:
            yield f"change the address of its port group {port.group} too"
        if change.vif:
            yield from _describe_vif(run, change, change.vif, new)


def _describe_vif(run: Run, change: NicChange, vif: Vif, new: str) -> Iterator[str]:
    if change.leads and is_bound(vif.port) and run.scenario.workaround:
        yield (
            f"if Ironic cannot (ironic-bound-port): unbind Neutron's port {vif.id}, "
            "change the address, bind the port again and wait for that binding"
        )
    if not run.typed and run.rig.swapper.moves_switch_port:
        yield "detach the VIF, give Ironic the new switch port, and attach the VIF again"
    if followers := sorted(ip for ip, mac in pairs_of(vif.port) if mac == change.old):
        yield f"if Neutron does not, move the address pairs {', '.join(followers)} to {new}"
    if subports := [port for port, mac in subports_of(vif.port).items() if mac == change.old]:
        yield f"move the trunk's subports {', '.join(subports)} to {new}"


UPDATE_CLOUD = Step(
    "update-cloud", _update, _describe, lambda run: run.has_new_card and run.scenario.update_cloud
)
RESTORE_CLOUD = Step(
    "restore-cloud",
    _update,
    lambda run: ["give Ironic and Neutron the old MAC again"],
    lambda run: not run.has_new_card and any(one.written or one.link_moved for one in run.changes),
)
