"""A person changes the card. The request and the answer are files, so both outlive the process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hil.drivers.hooks import FIDELITY, check_options
from hil.errors import BmcError, DeadlineExceeded, InputError, SwapperError
from hil.files import write_durably
from hil.model import Fidelity, FittedNic, Mac, Power
from hil.protocols import SwapJob

REQUEST_FILE = "technician-request.txt"
ANSWER_FILE = "technician-answer.txt"


class TechnicianSwapper:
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
        _light(job, False)
        return fitted

    def observe(self, job: SwapJob) -> FittedNic | None:
        return self._answer(job)

    def revert(self, job: SwapJob) -> None:
        if not pending_request(job.directory):
            answer = self._answer(job)
            if answer is None or answer.mac == job.nic.mac:
                _light(job, False)
                return
        # Someone may have their hands in the server. Only they can say that they have not.
        raise SwapperError(
            "only the technician can say which card is in and that the server is closed: "
            f"mac-update confirm {job.run_id} --mac MAC"
        )

    def _ask(self, job: SwapJob) -> None:
        if job.bmc.power() is not Power.OFF:
            raise SwapperError("the server is on, so no technician is sent to it")
        lit = "Its locator light is on. " if _light(job, True) else ""
        spare = f" with {job.nic.spare_mac}" if job.nic.spare_mac else ""
        serial = job.node.bmc.serial if job.node.bmc else None
        place = _listed(rack=job.node.rack, unit=job.node.unit, serial=serial)
        request = (
            f"Go to {job.node.name}{place}. {lit}Its BMC confirms that it is off.\n"
            "Pull its power cords: standby power is still on.\n"
            f"Replace {_card(job)}{spare}, close the server and plug the cords back in.\n"
            "Do not press the power button. Then give the MAC on the new card's label:\n"
            f"  mac-update confirm {job.run_id} --mac MAC"
        )
        write_durably(job.directory / REQUEST_FILE, request.encode())
        job.say(request)

    def _answer(self, job: SwapJob) -> FittedNic | None:
        answer = job.directory / ANSWER_FILE
        return FittedNic(Mac(answer.read_text())) if answer.exists() else None


def pending_request(directory: Path) -> str | None:
    """What the technician of this run was asked, if they have not answered."""
    request = directory / REQUEST_FILE
    waiting = request.exists() and not (directory / ANSWER_FILE).exists()
    return request.read_text("utf-8") if waiting else None


def confirm(directory: Path, mac: Mac) -> None:
    """Answer the request, or correct an earlier answer."""
    if not (directory / REQUEST_FILE).exists():
        raise InputError("this run has not asked a technician for anything")
    if not mac.assignable:
        raise InputError(f"{mac} cannot be a card's address: it is multicast or all zeros")
    write_durably(directory / ANSWER_FILE, mac.encode())


def _light(job: SwapJob, lit: bool) -> bool:
    try:
        return job.bmc.set_locator(lit)
    except BmcError:
        # The BMC is often still starting after the cords were pulled, and the light is only an aid.
        return False


def _card(job: SwapJob) -> str:
    return f"the card {job.nic.name}{_listed(slot=job.nic.slot, MAC=job.nic.mac)}"


def _listed(**facts: str | None) -> str:
    known = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    return f" ({known})" if known else ""
