"""Bring Ironic and Neutron to the NIC that is fitted, from whatever state a crash left them in."""

from collections.abc import Callable

from hil.checks import cloud as cloud_checks
from hil.checks import results
from hil.errors import CloudError, Unavailable
from hil.record import Blame
from hil.snapshot import HOST, PAIRS, IronicNic, Port, is_bound, mac_of, pairs_of
from hil.swap import guard
from hil.swap.run import Run

# How Ironic reports that Neutron refused the MAC.
NEUTRON_REFUSED = "Update MAC address on port"


def update_cloud(run: Run) -> str:
    """Try Ironic's own way first and judge it, then go round what is known to be broken."""
    run.require_node()
    guard.require_free(run.cloud, run.fitted_mac, run.baseline)
    if not run.reported(results.IRONIC_UPDATE.name):
        _try_ironic_alone(run)
    nic = run.nic()
    if not _ironic_has_it(run, nic):
        if not run.scenario.workaround:
            raise CloudError("Ironic cannot update a bound port, and the workaround is turned off")
        _unbind(run)
        _tell_ironic(run, nic)
    _follow_switch_port(run)
    port = run.clock.settle(run.port, lambda now: mac_of(now) == run.port_mac, run.timeouts.cloud)
    # The pairs go first: on OVN a stale one makes the bind fail.
    if mac_of(port) == run.port_mac:
        _judge_pairs(run, port)
        _repair_pairs(run, port)
    _rebind(run)
    verdict = run.reported(results.IRONIC_UPDATE.name)
    return (
        "unbound the port, patched Ironic, bound it again" if verdict and verdict.deviation else ""
    )


def reconcile_cloud(run: Run) -> None:
    """The same end state, by any means: for putting things right."""
    run.require_node()
    nic = run.nic()
    if not _ironic_has_it(run, nic):
        guard.require_free(run.cloud, run.fitted_mac, run.baseline)
        _unbind(run)
        if run.journal.fitted_mac and not run.reported(results.IRONIC_UPDATE.name):
            run.report(results.IRONIC_UPDATE.not_run("the cloud was updated during a clean-up"))
        _tell_ironic(run, nic)
    _follow_switch_port(run)
    # Ironic tells Neutron before it saves, so a crash of Ironic can leave Neutron ahead.
    if mac_of(run.port()) != run.port_mac:
        _unbind(run)
        run.cloud.update_port(run.baseline.port["id"], {"mac_address": run.port_mac})
    port = run.port()
    if run.journal.fitted_mac:
        _judge_pairs(run, port)
    _repair_pairs(run, port)
    _rebind(run)


def _try_ironic_alone(run: Run) -> None:
    check, before = results.IRONIC_UPDATE, run.port()
    if is_bound(run.baseline.port) and not is_bound(before):
        run.report(check.not_run("the port was no longer bound, which would hide a failure"))
        return
    try:
        _tell_ironic(run, run.nic())
    except Unavailable:
        raise
    except CloudError as error:
        # Ironic says the same when Neutron is down. Then this raises, and the step starts again.
        after = run.port()
        known = error.status == 500 and NEUTRON_REFUSED in str(error)
        if not (known and is_bound(before) and _same_binding_and_mac(before, after)):
            run.report(check.failed(Blame.CLOUD, str(error)))
            raise
        seen = "Ironic answered 500 to the new MAC of a bound port"
        run.report(check.deviated("ironic-bound-port", seen, run.journal.tolerance))
        return
    after = run.clock.settle(
        run.port, lambda now: is_bound(now) or not is_bound(before), run.timeouts.cloud
    )
    if is_bound(before) and not is_bound(after):
        run.report(check.failed(Blame.CLOUD, "Ironic took the new MAC, and left the port unbound"))
    elif run.port_mac != run.fitted_mac:
        run.report(check.passed("Ironic took the new MAC; its port group keeps its own"))
    else:
        state = "bound" if is_bound(before) else before["binding:vif_type"]
        run.report(check.passed(f"Ironic took the new MAC of a port that was {state}"))


def _same_binding_and_mac(before: Port, after: Port) -> bool:
    return all(before.get(key) == after.get(key) for key in ("mac_address", *cloud_checks.BINDING))


def _patches(run: Run, nic: IronicNic) -> list[Callable[[], None]]:
    """The requests that Ironic still needs."""
    mac, cloud, todo = run.fitted_mac, run.cloud, []
    if nic.mac != mac:
        todo.append(lambda: cloud.set_nic_mac(nic.uuid, mac))
    # A bond takes its first member's MAC, so the group follows that member alone.
    if (group := nic.group) and run.baseline.nic.group_mac == run.old_mac and nic.group_mac != mac:
        todo.append(lambda: cloud.set_group_mac(group, mac))
    return todo


def _ironic_has_it(run: Run, nic: IronicNic) -> bool:
    return not _patches(run, nic)


def _tell_ironic(run: Run, nic: IronicNic) -> None:
    for patch in _patches(run, nic):
        try:
            patch()
        except CloudError:
            run.port()  # Raises `Unavailable` if the real cause is that Neutron is down.
            raise


def _unbind(run: Run) -> None:
    # Only the host: the profile needs the service role, and survives this.
    if is_bound(run.port()):
        run.cloud.update_port(run.baseline.port["id"], {HOST: ""})


def _rebind(run: Run) -> None:
    before, now = run.baseline.port, run.port()
    if now[HOST] != before[HOST]:
        run.cloud.update_port(before["id"], {HOST: before[HOST]})


def _follow_switch_port(run: Run) -> None:
    """Only attaching the VIF makes Ironic give Neutron a new switch port."""
    before, nic = run.baseline, run.nic()
    link = run.journal.fitted_link or before.nic.link
    if not (run.journal.fitted_link or run.journal.link_moved):
        return
    vif, attached = before.port["id"], bool(nic.vif)
    if dict(nic.link) != dict(link):
        run.journal.link_moved = True
        run.journal.save()
        if attached:
            run.cloud.detach_vif(before.node_uuid, vif)
            attached = False
        run.cloud.set_nic_link(nic.uuid, link)
    if not attached:
        # Even if its binding failed: see the deviation ironic-attach-resets-mac.
        if run.port()[HOST]:
            run.cloud.update_port(vif, {HOST: ""})
        run.cloud.attach_vif(before.node_uuid, vif, before.nic)


def _judge_pairs(run: Run, port: Port) -> None:
    before = run.baseline.port
    if pairs_of(before) and not run.reported(results.ADDRESS_PAIRS.name):
        run.report(cloud_checks.address_pairs(before, port, run.port_mac, run.journal.tolerance))


def _repair_pairs(run: Run, port: Port) -> None:
    """Move the pairs that had the port's MAC. Pairs that others added meanwhile stay."""
    before = pairs_of(run.baseline.port)
    first = mac_of(run.baseline.port)
    followers = {ip for ip, mac in before if mac == first}
    explicit = {(ip, mac) for ip, mac in before if mac != first}
    wanted = {
        (ip, run.port_mac if ip in followers and (ip, mac) not in explicit else mac)
        for ip, mac in pairs_of(port)
    }
    if wanted != pairs_of(port):
        pairs = [{"ip_address": ip, "mac_address": mac} for ip, mac in sorted(wanted)]
        run.cloud.update_port(port["id"], {PAIRS: pairs})
