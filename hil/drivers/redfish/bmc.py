"""A BMC that speaks Redfish."""

import re
from typing import NoReturn

from hil.drivers.redfish.client import ROOT, HttpError, Overdue, RedfishClient, Resource
from hil.drivers.redfish.identity import read_identity
from hil.drivers.redfish.nics import card_macs, read_cards
from hil.errors import BmcError, BmcUnavailable
from hil.model import BmcAccess, BmcIdentity, Mac, Power

RESET = ("Actions", "#ComputerSystem.Reset")
# The reset types for each purpose, best first. No standard says that "Off" is graceful.
_SWITCH_ON = ("On", "ForceOn", "PushPowerButton")
_SHUT_DOWN = ("GracefulShutdown", "PushPowerButton")
_CUT_POWER = ("ForceOff", "Off")
# How BMCs say that they cannot do something at all, or not for this account.
UNSUPPORTED = (400, 403, 404, 405, 501)
_UNKNOWN_VALUE = re.compile("ValueNotInList|ParameterNotSupported|ParameterValue(Format)?Error")
# By Redfish's privilege registry, a system's actions need this.
NEEDED = "ConfigureComponents"
ILO_NEEDED = "VirtualPowerAndResetPriv"
POWERLESS_ROLES = ("ReadOnly", "NoAccess")
# An account may be allowed to read itself, and none of the others.
HIDDEN = (403, 404, 405, 501)


class RedfishBmc:
    """Controls one BMC. Once that has refused the login, every call raises the same error.

    Each call keeps the client that it began with, so `close` ends that call and no later one.
    """

    def __init__(self, access: BmcAccess) -> None:
        self._access = access
        self.client = RedfishClient(access)

    def identity(self) -> BmcIdentity:
        return read_identity(self.client, self._access)

    def power(self) -> Power:
        client = self.client
        # Only a plain "Off" is off: a server that is still powering off is not safe to open.
        return Power.OFF if _state(client, client.system()) == "Off" else Power.ON

    def set_power(self, state: Power) -> None:
        _reset(self.client, _SWITCH_ON if state is Power.ON else _CUT_POWER)

    def shut_down(self) -> None:
        _reset(self.client, _SHUT_DOWN)

    def set_locator(self, lit: bool) -> bool:
        client = self.client
        system = client.system()
        if _light(client, system, lit):
            return True
        with client.optional(worth_waiting_for=True):
            chassis = map(client.get, system.links("Links", "Chassis")[:1])
            return any(_light(client, each, lit) for each in chassis)
        return False

    def host_macs(self) -> tuple[Mac, ...]:
        client = self.client
        system = client.system()
        with client.optional():
            return card_macs(client, system)
        return ()

    def cards(self) -> dict[str, set[Mac]]:
        """Return each card's MACs, by the label of its slot. Empty where the BMC does not tell."""
        client = self.client
        system = client.system()
        with client.optional():
            return read_cards(client, system)
        return {}

    def obstacles(self, cut_power: bool = False) -> list[str]:
        """List what would stop a swap halfway. `cut_power` is the scenario's. Changes nothing."""
        client, user = self.client, self._access.username
        found = _reset_obstacles(client, client.system(), cut_power)
        if lack := _lacking_right(client, user):
            found.append(f"{client.name} will not let {user!r} switch the server: {lack}")
        return found

    def console(self) -> NoReturn:
        raise BmcError(f"{self.client.name} is reached by Redfish, which carries no console")

    def close(self) -> None:
        ending, self.client = self.client, self.client.renewed()
        ending.close()


def _state(client: RedfishClient, system: Resource) -> str:
    state = system.at("PowerState")
    if state not in ("On", "Off", "PoweringOn", "PoweringOff", "Paused"):
        raise BmcUnavailable(f"{client.name} gives the power state as {state!r}")
    return state


def _reset(client: RedfishClient, reset_types: tuple[str, ...]) -> None:
    reached = ("On", "PoweringOn") if reset_types is _SWITCH_ON else ("Off",)
    system = client.system()
    allowed = _allowed_types(client, system)
    if system.at(*RESET, "@Redfish.ActionInfo"):
        # The button toggles the power, so the state is the last thing to be read.
        system = client.system()
    state = _state(client, system)
    # To some BMCs the present state is an error.
    if state in reached or (state == "PoweringOff" and reset_types is _SHUT_DOWN):
        return
    if state == "PoweringOff" and reset_types is _SWITCH_ON:
        raise BmcUnavailable(f"{client.name} is still powering the server off")
    usable = [each for each in reset_types if allowed is None or each in allowed]
    if state == "Paused" and reset_types is _SWITCH_ON:
        usable = [each for each in usable if each != "PushPowerButton"]
    if not usable:
        raise BmcError(_not_offered(client, reset_types, allowed or []))
    try:
        _post_first_known(client, _target(system), usable)
    except Overdue:
        raise
    except BmcError as error:
        if _state(client, client.system()) in reached:
            return
        # iDRAC 10 answers so to "On" for a while after the power has gone off.
        if isinstance(error, HttpError) and error.status == 409:
            raise BmcUnavailable(str(error)) from None
        raise


def _post_first_known(client: RedfishClient, target: str, reset_types: list[str]) -> None:
    """Try each type until the BMC knows one: some show what they lack only by refusing it."""
    refusals = []
    for reset_type in reset_types:
        try:
            return client.post(target, {"ResetType": reset_type})
        except HttpError as refusal:
            if not _UNKNOWN_VALUE.search(str(refusal)):
                raise
            refusals.append(refusal)
    raise refusals[0]


def _allowed_types(client: RedfishClient, system: Resource) -> list[str] | None:
    """Return the reset types that the BMC offers, or None if it does not say."""
    lists = [system.items(*RESET, "ResetType@Redfish.AllowableValues")]
    links = system.links(*RESET, "@Redfish.ActionInfo") or system.items(
        *RESET, "@Redfish.ActionInfo"
    )
    with client.optional(worth_waiting_for=not lists[0]):
        for info in (client.get(str(link)) for link in links[:1]):
            lists += [
                parameter["AllowableValues"]
                for parameter in info.items("Parameters")
                if isinstance(parameter, dict)
                and parameter.get("Name") == "ResetType"
                and isinstance(parameter.get("AllowableValues"), list)
            ]
    if not (lists := [each for each in lists if each]):
        return None
    return [str(each) for each in lists[0] if each in lists[-1]]


def _target(system: Resource) -> str:
    usual = f"{system.path.rstrip('/')}/Actions/ComputerSystem.Reset"
    return str(system.at(*RESET, "target") or usual)


def _reset_obstacles(client: RedfishClient, system: Resource, cut_power: bool) -> list[str]:
    if system.at(*RESET) is None:
        return [f"{client.name} offers no Reset action for {system.path}, so it cannot switch it"]
    try:
        client.own_path(_target(system))
    except BmcError as error:
        return [str(error)]
    if (allowed := _allowed_types(client, system)) is None:
        return []
    needs = {
        _SWITCH_ON: "so the server would stay off",
        _SHUT_DOWN: "so the server cannot be shut down gracefully. If its power may be cut, "
        "use a scenario with 'cut_power: true'",
    }
    if cut_power:
        del needs[_SHUT_DOWN]
        needs[_SHUT_DOWN + _CUT_POWER] = "so the server cannot be switched off"
    # Fujitsu's iRMC lists only what it would do in the present state.
    if system.at("Oem", "ts_fujitsu") or system.at("Oem", "Fsas"):
        is_off = _state(client, system) == "Off"
        needs = {types: harm for types, harm in needs.items() if (types is _SWITCH_ON) == is_off}
    return [
        f"{_not_offered(client, reset_types, allowed)}, {harm}"
        for reset_types, harm in needs.items()
        if not set(reset_types) & set(allowed)
    ]


def _not_offered(client: RedfishClient, reset_types: tuple[str, ...], allowed: list[str]) -> str:
    return f"{client.name} does not offer {' or '.join(reset_types)} (it lists {allowed})"


def _light(client: RedfishClient, resource: Resource, lit: bool) -> bool:
    changes: list[dict[str, object]] = []
    if resource.at("LocationIndicatorActive") is not None:
        changes.append({"LocationIndicatorActive": lit})
    if resource.at("IndicatorLED") is not None:
        # Some lights can only blink.
        changes += [{"IndicatorLED": way} for way in (("Lit", "Blinking") if lit else ("Off",))]
    for change in changes:
        try:
            client.patch(resource, change)
        except HttpError as refusal:
            if refusal.status not in UNSUPPORTED:
                raise
        else:
            return True
    return False


def _lacking_right(client: RedfishClient, username: str) -> str | None:
    """Say what the account lacks to switch the server. None also if it is in LDAP, or hidden."""
    with client.optional():
        service = client.get(
            (client.get(ROOT).links("AccountService") or [f"{ROOT}AccountService"])[0]
        )
        for account in client.each_member(service, "Accounts", skip=HIDDEN):
            if account.at("UserName") == username:
                return _lack(client, account)
    return None


def _lack(client: RedfishClient, account: Resource) -> str | None:
    if account.at("PasswordChangeRequired") is True:
        return "its password must be changed first"
    # iLO grants each privilege by itself, and shows the nearest role that they cover.
    for maker in ("Hpe", "Hp"):
        if (granted := account.at("Oem", maker, "Privileges", ILO_NEEDED)) is not None:
            return None if granted else "it lacks the privilege Virtual Power and Reset"
    role_id = account.at("RoleId")
    powerless = role_id in POWERLESS_ROLES
    with client.optional():
        for role in map(client.get, account.links("Links", "Role")[:1]):
            # A maker's own privilege, such as Lenovo's Supervisor, may grant it too.
            own = [each for each in role.items("OemPrivileges") if each not in POWERLESS_ROLES]
            if assigned := role.items("AssignedPrivileges"):
                powerless = NEEDED not in assigned and (powerless or not own)
    return f"its role {role_id!r} lacks {NEEDED}; give it the role Operator" if powerless else None
