"""Whether a Redfish account may switch the server, learnt without trying it."""

from hil.drivers.redfish.client import ROOT, RedfishClient, Resource

# By Redfish's privilege registry, a system's actions need this.
NEEDED = "ConfigureComponents"
ILO_NEEDED = "VirtualPowerAndResetPriv"
POWERLESS_ROLES = ("ReadOnly", "NoAccess")
# An account may be allowed to read itself, and none of the others.
HIDDEN = (403, 404, 405, 501)


def lacking_right(client: RedfishClient, username: str) -> str | None:
    """What the account is known to lack. None also for one that is kept in LDAP, or hidden."""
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
