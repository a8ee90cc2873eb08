"""Switch the server off and on, and see it happen."""

from hil.errors import BmcError, CloudError, DeadlineExceeded, Unavailable
from hil.model import Power
from hil.swap.claims import is_own
from hil.swap.journal import Card
from hil.swap.probes import bmc, capture, dhcp, guest, reach
from hil.swap.run import Run, Step

# Firmware that is still starting ignores a request to shut down, so it is made again.
ASK_AGAIN_AFTER = 10
# Some BMCs accept a power-on soon after a power-off, and drop it.
_COMMAND_AGAIN_AFTER = 30
# Ironic locks the node while it waits for a shutdown, and a clean-up must be able to outwait that.
_IRONICS_PATIENCE = 50
_WAS_ON = "it was on"


def switch_off(run: Run) -> str:
    """Have the system shut down. The power is cut only where the scenario allows that."""
    note = _shut_down(run)
    run.state.shutting_down, run.state.boot_ends, run.state.started_with = False, None, []
    return note


def switch_on(run: Run) -> str:
    if run.rig.through_ironic:
        # A BMC that has just got its power back takes minutes to answer Ironic.
        timeout = max(run.timeouts.power, run.retry_timeout)
        was_off = _ask_ironic(run, Power.ON, timeout)
        _tell_nova(run)
        return "" if was_off else _WAS_ON
    if run.claims.power() is Power.ON:
        return _WAS_ON
    _command(run, Power.ON)
    return ""


def _shut_down(run: Run) -> str:
    try:
        if run.rig.through_ironic:
            was_on = _ask_ironic(run, Power.OFF, run.timeouts.shutdown, _IRONICS_PATIENCE)
        elif was_on := run.claims.power() is Power.ON:
            _ask_system(run)
        return "the operating system shut down" if was_on else "it was off"
    except DeadlineExceeded as error:
        if not _may_cut(run):
            raise DeadlineExceeded(
                f"{error}. To cut its power in that case, use a scenario with 'cut_power: true'"
            ) from None
    if run.rig.through_ironic:
        _ask_ironic(run, Power.OFF, run.timeouts.power)
    else:
        _command(run, Power.OFF)
    return "it did not shut down, so its power was cut"


def _ask_system(run: Run) -> None:
    timeout = run.timeouts.shutdown
    deadline, asked = run.clock.monotonic() + timeout, 0
    while (left := deadline - run.clock.monotonic()) > 0:
        if asked == 1:
            run.clock.mention("the server to shut down", timeout - left, timeout)
        try:
            run.write.shut_down()
        except BmcError as error:
            # Some BMCs refuse a second request while the first is under way.
            if isinstance(error, Unavailable) or not (asked or _may_cut(run)):
                raise
        asked += 1
        if _reaches(run, Power.OFF, min(left, ASK_AGAIN_AFTER)):
            return
    raise DeadlineExceeded(f"the server did not shut down within {timeout:g} s")


def _ask_ironic(run: Run, state: Power, timeout: float, patience: int | None = None) -> bool:
    """Have Ironic bring the power to this state, and say whether it had to switch it.

    Ironic asks the BMC only when it is given a command, so its record is never taken on trust.
    """
    what, switched = f"Ironic to switch the server {state.value}", False
    for _ in run.clock.attempts(timeout, _COMMAND_AGAIN_AFTER):
        try:
            before = run.write.switch_through_ironic(state, patience)
        except Unavailable:
            raise
        except CloudError as error:
            trouble = str(error)  # Not every driver can shut a server down.
            break
        limit = run.timeouts.power + (patience or 0)
        node = run.clock.settle(run.claims.node, lambda now: not now.busy_with, limit, what=what)
        switched |= node.switched_at != before.switched_at
        trouble = node.last_error or "it has not finished"
        if not (node.busy_with or node.last_error):
            if node.power is state:
                return switched
            run.claims.look()
            trouble = "someone has switched it back"
        if run.is_due(trouble):
            run.say(f"waiting up to {timeout:g} s for {what}: {trouble}")
    raise DeadlineExceeded(f"Ironic did not switch the server {state.value}: {trouble.rstrip('.')}")


def _tell_nova(run: Run) -> None:
    """Start an instance that Nova has seen go off, or Nova would stop the server again.

    Ironic tells Nova of a power-on by itself only where it is set up to.
    """
    instance_id = run.baseline.instance
    if not instance_id or run.state.wanted_power is Power.OFF:
        return

    def is_stopped() -> bool:
        instance = run.clock.abandonable(lambda: run.cloud.instance(instance_id))
        return bool(instance and instance.status == "SHUTOFF")

    trouble = "it is still SHUTOFF"
    try:
        if not is_stopped():
            return
        try:
            run.write.start_instance(instance_id)
        except CloudError as error:
            trouble = str(error)  # Nova refuses while it takes in Ironic's own word.
        what = "Nova to see that the server is on"
        if not run.clock.settle(is_stopped, lambda still: not still, run.timeouts.cloud, what=what):
            return
    except CloudError as error:
        trouble = str(error)
    run.warn(f"Nova may switch the server off again ({trouble})")
    run.record.next_step = f"Run 'openstack server start {instance_id}'"


def _may_cut(run: Run) -> bool:
    """Whether the power may be cut. An idle node that the run switched on has no system."""
    idle = run.baseline.provision_state in ("enroll", "manageable", "available")
    return run.scenario.cut_power or (idle and not (run.baseline.was_on or run.address))


def _command(run: Run, state: Power) -> None:
    deadline = run.clock.monotonic() + run.timeouts.power
    while (left := deadline - run.clock.monotonic()) > 0:
        run.write.set_power(state)
        what = f"the power to go {state.value}"
        if _reaches(run, state, min(left, _COMMAND_AGAIN_AFTER), what):
            return
    raise DeadlineExceeded(
        f"the BMC took the command, but the power is not {state.value} "
        f"after {run.timeouts.power:g} s"
    )


def _reaches(run: Run, state: Power, timeout: float, what: str = "") -> bool:
    return run.clock.settle(run.claims.power, lambda now: now is state, timeout, what=what) is state


def _power_off(run: Run) -> str:
    if not run.state.disturbed or run.state.shutting_down:
        reach.note_last_ping(run)
    note = switch_off(run)
    reach.require_silence(run)
    return note


def _describe_off(run: Run) -> list[str]:
    access, late = run.rig.node.bmc, "cut its power" if run.scenario.cut_power else "give up"
    way = f"over {access.protocol} at {access.address}" if access else "through Ironic"
    return [f"ask the server to shut down, {way}; after {run.timeouts.shutdown:g} s, {late}"]


def _settle(run: Run) -> str:
    """Let a shutdown come that was asked for, or it would hit a server that was handed back."""
    try:
        return switch_off(run)
    except Unavailable:
        raise
    except (BmcError, DeadlineExceeded):
        run.state.shutting_down = False
        return "it stayed on"


def _power_on(run: Run) -> str:
    """Start the server with the probes watching. One that is on gets the chance to stay on."""
    if not run.is_watched:
        return switch_on(run)
    may_be_off = run.rig.through_ironic or run.claims.power() is Power.OFF
    if may_be_off and _start(run):
        return ""
    if reason := _why_no_restart(run):
        return reason
    switch_off(run)
    run.forget_observations()
    _start(run)
    return "it was on and did not work, so it was restarted"


def _start(run: Run) -> bool:
    """Switch the server on. False if Ironic found that it was on already."""
    state = run.state
    _begin_watching(run, run.timeouts.boot)
    dhcp.probe(run, server_off=True)
    earlier = state.started_with, state.boot_ends
    state.started_with, state.boot_ends = run.fitted, run.clock.wall() + run.timeouts.boot
    if switch_on(run) == _WAS_ON and run.rig.through_ironic:
        state.started_with, state.boot_ends = earlier
        return False
    run.seen.restarted = True
    run.watch.began = run.clock.monotonic()
    run.watch.deadline = run.watch.began + run.timeouts.boot
    bmc.open_console(run)
    return True


def _why_no_restart(run: Run) -> str | None:
    state = run.state
    still_booting = (state.boot_ends or 0) - run.clock.wall()
    _begin_watching(run, max(run.timeouts.rejoin, min(still_booting, run.timeouts.boot)))
    started_right = state.started_with == run.fitted
    if not run.address:
        # One that started by itself after the swap did so before the cloud was ready.
        keep_on = run.adopting or started_right
        return "it is on, and nothing would show whether it works" if keep_on else None
    if reach.await_answer(run):
        # Only a start of this run's own, with MACs that were wrong, is worth repeating.
        if started_right or not state.started_with or guest.has_its_addresses(run):
            return "it works without a restart"
        return None
    return "it was started with these MACs" if started_right and still_booting > 0 else None


def _begin_watching(run: Run, timeout: float) -> None:
    capture.begin(run)
    run.watch.began = run.clock.monotonic()
    run.watch.deadline = run.watch.began + timeout


def _is_started(run: Run) -> bool:
    """Whether to start it. One that is to stay off is started only to see its card."""
    if run.journal.card_is_out:
        return False
    if run.state.wanted_power is Power.ON:
        return run.state.disturbed or run.is_watched
    return run.is_watched and bool(run.address or run.rig.node.wire)


def match(run: Run) -> str:
    """Leave the power as it is wanted, and Ironic's record too. Its power sync is not gentle."""
    claims, state = run.claims, run.state
    has_left = state.leaving and not is_own(run.journal.run_id, claims.node())
    if not state.disturbed or has_left or run.journal.card_is_out:
        return "the run has no power to put right"
    recorded, wanted = claims.look().node.power, state.wanted_power
    if wanted is Power.OFF:
        switch_off(run)
    elif claims.power() is Power.OFF:
        run.warn("the server had gone off, although Ironic has it as on")
        switch_on(run)
        reach.await_return(run)
    if recorded not in (None, wanted):
        run.write.record_power(wanted)
        node = run.clock.settle(claims.node, lambda now: not now.busy_with, run.timeouts.power)
        if node.power is not wanted:
            raise CloudError(f"Ironic did not take note that the power is {wanted.value}")
    if run.rig.through_ironic or recorded not in (None, wanted):
        _tell_nova(run)
    return f"it is {wanted.value}"


def _describe_match(run: Run) -> list[str]:
    state = run.state
    told = ", and tell Ironic" if state.recorded_power not in (None, state.wanted_power) else ""
    if state.wanted_power is Power.OFF:
        return [f"shut the server down again, as it was found{told}"]
    return [f"leave the server on{told}"]


def _describe_on(run: Run) -> list[str]:
    if run.rig.through_ironic:
        return ["switch the server on through Ironic"]
    through = " through Ironic, which sets its boot device" if run.baseline.sets_boot_device else ""
    return [f"switch the server on{through}, and record its serial console until it answers"]


POWER_OFF = Step("power-off", _power_off, _describe_off, lambda run: run.card_is_due(Card.NEW))
SETTLE_POWER = Step("settle-power", _settle, applies=lambda run: run.state.shutting_down)
POWER_ON = Step("power-on", _power_on, _describe_on, _is_started)
MATCH_POWER = Step("match-power", match, _describe_match)
