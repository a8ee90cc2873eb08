"""A person changes the card. The request and the answer are files, so both outlive the process."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hil.drivers.hooks import FIDELITY, check_options
from hil.errors import BmcError, DeadlineExceeded, InputError, SwapperError
from hil.files import write_durably
from hil.model import Fidelity, FittedNic, Mac, Nic, Power
from hil.protocols import SwapJob

REQUEST_FILE = "technician-request.txt"
ANSWER_FILE = "technician-answer.txt"


class TechnicianSwapper:
    """One request and one answer stand for all of a card's NICs."""

    reverts = False

    def __init__(self, options: Mapping[str, Any]) -> None:
        check_options("technician", options, {"fidelity": FIDELITY})
        self.fidelity = Fidelity(options.get("fidelity", Fidelity.PHYSICAL))

    def plan(self, job: SwapJob) -> list[str]:
        return [f"light the locator, and ask a technician to replace {_card(job)}"]

    def apply(self, job: SwapJob) -> FittedNic:
        if not (fitted := self._answer(job)):
            self._ask(job)
            try:
                fitted = job.clock.wait_for("a technician", lambda: self._answer(job), job.timeout)
            except DeadlineExceeded:
                raise SwapperError(f"no technician confirmed within {job.timeout:g} s") from None
        if job.nic == _nics(job)[0]:
            _light(job, False)
        return fitted

    def observe(self, job: SwapJob) -> FittedNic | None:
        return self._answer(job)

    def revert(self, job: SwapJob) -> None:
        if not pending_request(job.directory):
            fitted = self._answer(job)
            if fitted is None or fitted.mac == job.nic.mac:
                _light(job, False)
                return
        # Someone may have their hands in the server. Only they can say that they have not.
        raise SwapperError(
            "only the technician can say which card is in and that the server is closed: "
            f"{_command(job)}"
        )

    def _ask(self, job: SwapJob) -> None:
        if job.bmc.power() is not Power.OFF:
            raise SwapperError("the server is on, so no technician is sent to it")
        lit = "Its locator light is on. " if _light(job, True) else ""
        spares = ", ".join(nic.spare_mac for nic in _nics(job) if nic.spare_mac)
        spare = f" with {spares}" if spares else ""
        label = "MAC on the new card's label"
        if job.card[1:]:
            label = "MACs on the new card's label, in the same order"
        serial = job.node.bmc.serial if job.node.bmc else None
        place = _listed(rack=job.node.rack, unit=job.node.unit, serial=serial)
        request = (
            f"Go to {job.node.name}{place}. {lit}Its BMC confirms that it is off.\n"
            "Pull its power cords: standby power is still on.\n"
            f"Replace {_card(job)}{spare}, close the server and plug the cords back in.\n"
            f"Do not press the power button. Then give the {label}:\n"
            f"  {_command(job)}"
        )
        write_durably(job.directory / REQUEST_FILE, request.encode())
        job.say(request)

    def _answer(self, job: SwapJob) -> FittedNic | None:
        macs, names = answer(job.directory), [nic.name for nic in _nics(job)]
        if macs and len(macs) != len(names):
            raise SwapperError(f"the card has {len(names)} MACs. Give them all: {_command(job)}")
        return FittedNic(macs[names.index(job.nic.name)]) if macs else None


def was_asked(directory: Path) -> bool:
    return (directory / REQUEST_FILE).exists()


def answer(directory: Path) -> list[Mac]:
    """The MACs that the technician of this run gave last. Empty if they have not answered."""
    file = directory / ANSWER_FILE
    return [Mac(word) for word in file.read_text("utf-8").split()] if file.exists() else []


def pending_request(directory: Path) -> str | None:
    """What the technician of this run was asked, if they have not answered."""
    waiting = was_asked(directory) and not answer(directory)
    return (directory / REQUEST_FILE).read_text("utf-8") or "(empty)" if waiting else None


def confirm(directory: Path, mac: Mac, *others: Mac) -> None:
    """Answer the request, or correct an earlier answer. A card may have several MACs."""
    if not was_asked(directory):
        raise InputError("this run has not asked a technician for anything")
    macs = (mac, *others)
    check_label(macs)
    write_durably(directory / ANSWER_FILE, " ".join(macs).encode())


def check_label(macs: Sequence[Mac]) -> None:
    """Raise unless one card can have all these MACs."""
    for mac in macs:
        if not mac.assignable:
            raise InputError(f"{mac} cannot be a card's address: it is multicast or all zeros")
        if macs.count(mac) > 1:
            raise InputError(f"{mac} is given twice, but each port of a card has its own MAC")


def _light(job: SwapJob, lit: bool) -> bool:
    try:
        return job.bmc.set_locator(lit)
    except BmcError:
        # The BMC is often still starting after the cords were pulled, and the light is only an aid.
        return False


def _card(job: SwapJob) -> str:
    names, macs = zip(*((nic.name, nic.mac) for nic in _nics(job)), strict=True)
    return f"the card {', '.join(names)}{_listed(slot=job.nic.slot, MAC=', '.join(macs))}"


def _nics(job: SwapJob) -> Sequence[Nic]:
    return job.card or [job.nic]


def _command(job: SwapJob) -> str:
    return f"mac-update confirm {job.run_id} --mac {' '.join('MAC' for _ in _nics(job))}"


def _listed(**facts: str | None) -> str:
    known = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    return f" ({known})" if known else ""
