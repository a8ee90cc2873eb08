"""Ways to reach a BMC or a shell, and to swap a NIC. A driver's library is imported on demand."""

from dataclasses import dataclass
from importlib import metadata

from hil.errors import HilError, InputError, missing_extra
from hil.model import TECHNICIAN, BmcAccess, Fidelity, SshAccess, SwapperChoice
from hil.protocols import Bmc, NicSwapper, Shell

SWAPPER_GROUP = "mac_update.swappers"
_SWAPPERS = {
    "standby": "hil.drivers.standby:StandbySwapper",
    "redfish": "hil.drivers.redfish_swapper:RedfishSwapper",
    "libvirt": "hil.drivers.libvirt:LibvirtSwapper",
    "command": "hil.drivers.command:CommandSwapper",
}
_BMCS = {"ipmi": "hil.drivers.ipmi.bmc:IpmiBmc", "redfish": "hil.drivers.redfish.bmc:RedfishBmc"}


def open_bmc(access: BmcAccess) -> Bmc:
    """Load the protocol's driver. Nothing is sent until the first call."""
    if access.protocol not in _BMCS:
        raise InputError(f"unknown BMC protocol {access.protocol!r}: use {' or '.join(_BMCS)}")
    return _built_in(_BMCS[access.protocol])(access)


def open_shell(access: SshAccess | None) -> Shell:
    """Open a shell, with None on this machine. SSH connects on first use, and after a drop."""
    if access is None:
        from hil.drivers.local import LocalShell

        return LocalShell()
    from hil.drivers.ssh import SshShell

    return SshShell(access)


@dataclass(frozen=True)
class Swapper:
    """Whoever changes a card, and what they can do."""

    driver: NicSwapper | None  # None for a technician, whom the swap itself asks
    fidelity: Fidelity
    reverts: bool = False
    moves_switch_port: bool = False

    @classmethod
    def of(cls, driver: NicSwapper) -> "Swapper":
        """Describe a driver, with the defaults of the two attributes that it may leave out."""
        moves = getattr(driver, "moves_switch_port", driver.fidelity is Fidelity.OTHER_NIC)
        return cls(driver, driver.fidelity, getattr(driver, "reverts", True), moves)


def choose_swapper(choice: SwapperChoice) -> Swapper:
    """Check the options of a technician or a driver, and say what it can do."""
    if not choice.by_hand:
        return Swapper.of(open_swapper(choice))
    from hil.drivers.hooks import FIDELITY, check_options

    check_options(TECHNICIAN, choice.options, {"fidelity": FIDELITY})
    return Swapper(None, Fidelity(choice.options.get("fidelity", Fidelity.PHYSICAL)))


def open_swapper(choice: SwapperChoice) -> NicSwapper:
    """Load a driver. A built-in name always means the built-in one, whatever else is installed."""
    if choice.driver in _SWAPPERS:
        return _built_in(_SWAPPERS[choice.driver])(choice.options)
    installed = metadata.entry_points(group=SWAPPER_GROUP)
    matches = {entry.value: entry for entry in installed if entry.name == choice.driver}
    if not matches:
        known = ", ".join(sorted({TECHNICIAN, *_SWAPPERS, *installed.names}))
        raise InputError(f"unknown swapper {choice.driver!r}: the installed ones are {known}")
    if len(matches) > 1:
        raise InputError(
            f"several packages provide the swapper {choice.driver!r} "
            f"({', '.join(sorted(matches))}): uninstall all but one"
        )
    return _third_party(matches.popitem()[1], choice)


def _built_in(target: str) -> type:
    try:
        return metadata.EntryPoint("", target, "").load()
    except ModuleNotFoundError as error:
        raise missing_extra(error, "hil") from None


def _third_party(entry: metadata.EntryPoint, choice: SwapperChoice) -> NicSwapper:
    what = f"the swapper {entry.name!r} ({entry.value})"
    try:
        swapper = entry.load()(choice.options)
    except HilError:
        raise
    except Exception as error:
        raise InputError(f"{what} could not be loaded: {error!r}") from error
    # Found now, a gap is an input error. Found later, it would leave a server switched off.
    methods = ("plan", "apply", "observe", "revert")
    lacking = [name for name in methods if not callable(getattr(swapper, name, None))]
    if not isinstance(getattr(swapper, "fidelity", None), Fidelity):
        lacking.append("a fidelity")
    if lacking:
        raise InputError(f"{what} lacks {', '.join(lacking)}")
    return swapper
