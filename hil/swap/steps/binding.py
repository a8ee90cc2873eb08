"""Unbind a port, bind it again, and see that the binding has come."""

from collections.abc import Callable

from hil.change import NicChange, Vif
from hil.errors import CloudError, Unavailable
from hil.snapshot import HOST, VIF_TYPE, Port, is_bound
from hil.swap.run import Run

_ROUNDS = 3


def unbind(run: Run, change: NicChange, vif: Vif, unless: Callable[[Port], bool]) -> None:
    # Only the host: the profile needs the service role, and survives this.
    run.write.update_port(
        change, vif, lambda port: {HOST: ""} if is_bound(port) and not unless(port) else {}
    )


def clear_host(run: Run, change: NicChange, vif: Vif) -> None:
    run.write.update_port(change, vif, lambda port: {HOST: ""} if port[HOST] else {})


def rebind(run: Run, change: NicChange, vif: Vif) -> None:
    if vif.rebinding:
        host = vif.port[HOST]
        try:
            run.write.update_port(
                change, vif, lambda port: {} if port[HOST] == host else {HOST: host}
            )
        except Unavailable:
            raise
        except CloudError as error:
            run.warn(f"port {vif.id} could not be bound again: {error}")
            return
        vif.rebinding = False
        run.journal.save()


def has_failed(port: Port) -> bool:
    """Whether waiting cannot bring a binding."""
    return port[VIF_TYPE] == "binding_failed" or not port[HOST]


def await_bindings(run: Run) -> None:
    """Wait for each binding, and bind again where it does not come.

    Neutron answers 200 even if a switch driver failed, and never tries again by itself. A port
    that stays unbound ends no run: on a flat network the server works all the same.
    """
    for change in run.changes:
        if change.vif and change.vif.port[HOST] and is_bound(change.vif.port):
            _await_binding(run, change, change.vif)


def _await_binding(run: Run, change: NicChange, vif: Vif) -> None:
    # Other kinds of port go ACTIVE only once something is plugged in to them.
    bare_metal = vif.port.get("binding:vnic_type", "baremetal") == "baremetal"
    active = bare_metal and vif.port["status"] == "ACTIVE"

    def has_come(port: Port) -> bool:
        return port[VIF_TYPE] == vif.port[VIF_TYPE] and (port["status"] == "ACTIVE" or not active)

    if has_come(run.claims.port_as_last_read(vif)):
        return
    for rounds_left in reversed(range(_ROUNDS)):
        port = run.clock.settle(
            lambda: run.claims.port(vif),
            # A bind that Neutron answered with an error may have stored the host, and no more.
            lambda now: has_come(now) or has_failed(now) or vif.rebinding,
            run.timeouts.cloud,
            what=f"port {vif.id} to be bound again",
        )
        if has_come(port):
            return
        state = f"port {vif.id} was {port['status']} with vif_type {port[VIF_TYPE]}"
        if not rounds_left:
            run.warn(f"{state} after it had been bound {_ROUNDS} times")
            return
        run.warn(f"{state} after its bind, so it was bound again")
        clear_host(run, change, vif)
        rebind(run, change, vif)
