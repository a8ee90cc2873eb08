"""Redfish as the makers are reported to ship it. No tree here is a dump of a real BMC."""

import dataclasses

import pytest
from support.scripted_redfish import (
    CHASSIS,
    MANAGER,
    NIC,
    OLD,
    OWN,
    SPARE,
    SYSTEM,
    SYSTEMS,
    link,
    opened,
)

from hil.bmc_identity import mismatch
from hil.drivers import open_bmc, open_swapper
from hil.errors import BmcError, BmcUnavailable, SwapperError
from hil.model import Power, SwapperChoice

ROOT, INFO, TARGET = "/redfish/v1/", f"{SYSTEM}/ResetActionInfo", f"{SYSTEM}/Actions/Reset"
OTHER = "02:00:00:00:00:0d"


def identifies(scripted, serial):
    access = dataclasses.replace(scripted.access, serial=serial)
    return mismatch(access, open_bmc(access).identity()) is None


def offer(scripted, inline=None, info=None, state="On"):
    action = {"target": TARGET}
    if inline:
        action["ResetType@Redfish.AllowableValues"] = inline
    if info:
        action["@Redfish.ActionInfo"] = INFO
        scripted.tree[INFO] = {"Parameters": [{"Name": "ResetType", "AllowableValues": info}]}
    scripted.tree[SYSTEM] |= {"PowerState": state, "Actions": {"#ComputerSystem.Reset": action}}


def sent(scripted):
    return [body["ResetType"] for _, body in scripted.writes]


def error(message_id, **more):
    details = [{"MessageId": message_id, **more}]
    return {"error": {"message": "See ExtendedInfo.", "@Message.ExtendedInfo": details}}


def collection(scripted, path, *members):
    paths = [f"{path}/{number}" for number in range(len(members))]
    scripted.tree |= {path: {"Members": list(map(link, paths))}}
    scripted.tree |= dict(zip(paths, members, strict=True))
    return link(path)


def sled(node, enclosure):
    return {"Dell": {"DellSystem": {"NodeID": node, "ChassisServiceTag": enclosure}}}


@pytest.mark.parametrize(
    ("system", "chassis", "right"),
    [
        ({"Manufacturer": "Dell Inc.", "SKU": "7XK2Q93"}, {}, True),
        ({"Manufacturer": "HPE", "SKU": "7XK2Q93"}, {}, False),
        ({"SKU": "ENCL001", "Oem": sled("7XK2Q93", "ENCL001")}, {}, True),
        ({"SKU": "7XK2Q93", "Oem": sled("SLED002", "7XK2Q93")}, {}, False),
        ({"Oem": {"Hpe": {"PCASerialNumber": "7XK2Q93"}}}, {}, True),
        ({"Oem": {"Lenovo": {"SystemBoardSerialNumber": "7XK2Q93"}}}, {}, True),
        ({}, {"Oem": {"Supermicro": {"BoardSerialNumber": "7XK2Q93"}}}, True),
        ({"SerialNumber": "0123456789"}, {"SerialNumber": "7xk2q93  "}, True),
        ({}, {"SerialNumber": "7XK2Q93", "ChassisType": "Enclosure"}, False),
        ({}, {"SerialNumber": "7XK2Q93", "Manufacturer": "Contoso"}, False),
        (
            {},
            {"SerialNumber": "7XK2Q93", "Links": {"ComputerSystems": [link("/a"), link("/b")]}},
            False,
        ),
    ],
)
def test_the_printed_number_identifies_a_server_unless_others_share_it(
    scripted, system, chassis, right
):
    scripted.tree[SYSTEM] |= system
    scripted.tree[CHASSIS] |= chassis
    assert identifies(scripted, "7XK2Q93") is right
    assert not identifies(scripted, "7XK2Q94")


@pytest.mark.parametrize("serial", ["." * 12, "Chassis Serial Number", "n/a", "1234567890", 7])
def test_a_placeholder_is_no_identity(scripted, serial):
    scripted.tree[SYSTEM]["SerialNumber"] = serial
    assert scripted.bmc.identity().serial is None
    assert not identifies(scripted, str(serial))


def test_a_busy_chassis_is_waited_for_only_if_it_may_have_the_serial(scripted):
    scripted.tree[CHASSIS] = lambda request: request.answer(503)
    assert identifies(scripted, "CN123")
    with pytest.raises(BmcUnavailable):
        identifies(scripted, "7XK2Q93")


def test_what_the_swap_does_not_depend_on_may_be_broken(scripted):
    offer(scripted, ["On", "GracefulShutdown"])
    for path in set(scripted.tree) - {SYSTEMS, SYSTEM}:
        scripted.tree[path] = lambda request: request.answer(500)
    assert identifies(scripted, "CN123")
    assert scripted.bmc.host_macs() == ()
    assert scripted.bmc.obstacles() == []


@pytest.mark.parametrize(
    ("path", "changes", "sign"),
    [
        (SYSTEM, {"Manufacturer": "Supermicro", "SystemType": "Physical"}, None),
        (SYSTEM, {"Manufacturer": "QEMU"}, "its maker is QEMU"),
        (SYSTEM, {"SystemType": "Virtual"}, "its SystemType is Virtual"),
        (ROOT, {"Id": "RedvirtService"}, "its service root is sushy-tools' RedvirtService"),
    ],
)
def test_an_emulator_is_known_as_one(scripted, path, changes, sign):
    scripted.tree.setdefault(path, {}).update(changes)
    assert scripted.bmc.identity().virtual == sign


@pytest.mark.parametrize("where", ["inline", "info"])
@pytest.mark.parametrize(
    ("action", "allowed", "chosen"),
    [
        ("on", ["ForceOn", "PushPowerButton", "ForceOff"], "ForceOn"),
        ("on", ["PushPowerButton", "ForceOff"], "PushPowerButton"),
        ("shut down", ["On", "PushPowerButton", "ForceOff"], "PushPowerButton"),
        ("shut down", ["PushPowerButton", "GracefulShutdown"], "GracefulShutdown"),
        ("shut down", ["On", "Off", "ForceOff"], None),
        ("off", ["On", "Off"], "Off"),
        ("off", ["On", "GracefulShutdown"], None),
    ],
)
def test_only_a_listed_reset_type_is_sent(scripted, where, action, allowed, chosen):
    offer(scripted, **{where: allowed}, state="Off" if action == "on" else "On")
    bmc = scripted.bmc
    act = bmc.shut_down if action == "shut down" else lambda: bmc.set_power(Power(action))
    if chosen:
        act()
        assert scripted.writes == [(TARGET, {"ResetType": chosen})]
    else:
        with pytest.raises(BmcError, match="does not offer"):
            act()
        assert scripted.writes == []


def test_a_bmc_that_lists_no_types_shows_what_it_lacks_by_refusing(scripted):
    offer(scripted)
    scripted.refusals.append((400, error("Base.1.8.ActionParameterValueNotInList")))
    scripted.bmc.shut_down()
    assert sent(scripted) == ["GracefulShutdown", "PushPowerButton"]


def test_the_button_is_not_pressed_if_the_server_went_off_meanwhile(scripted):
    offer(scripted, info=["On", "PushPowerButton"])
    info = scripted.tree[INFO]

    def slow(request):
        scripted.tree[SYSTEM]["PowerState"] = "Off"
        request.answer(200, info)

    scripted.tree[INFO] = slow
    scripted.bmc.shut_down()
    assert scripted.writes == []


@pytest.mark.parametrize(
    ("allowed", "cut_power", "words"),
    [
        (["On", "GracefulShutdown"], False, None),
        (["On", "ForceOff"], False, "cannot be shut down gracefully"),
        (["On", "ForceOff"], True, None),
        (["On", "Nmi"], True, "cannot be switched off"),
        (["GracefulShutdown", "ForceOff"], False, "would stay off"),
    ],
)
def test_a_missing_reset_type_is_found_beforehand(scripted, allowed, cut_power, words):
    offer(scripted, info=allowed)
    found = scripted.bmc.obstacles(cut_power)
    assert [words in each for each in found] == ([True] if words else [])
    assert scripted.writes == []


def test_a_reset_action_that_is_missing_or_elsewhere_is_found_beforehand(scripted):
    assert "offers no Reset action" in scripted.bmc.obstacles()[0]
    scripted.tree[SYSTEM]["Actions"] = {"#ComputerSystem.Reset": {"target": "//127.0.0.1:1/r"}}
    assert "which is not on it" in scripted.bmc.obstacles()[0]


def test_fujitsu_lists_only_what_it_would_do_now(scripted):
    offer(scripted, ["ForceOff", "GracefulShutdown"])
    scripted.tree[SYSTEM]["Oem"] = {"ts_fujitsu": {"Id": "1"}}
    assert scripted.bmc.obstacles() == []


@pytest.mark.parametrize(
    ("account", "role", "words"),
    [
        ({"RoleId": "Operator"}, {"AssignedPrivileges": ["Login", "ConfigureComponents"]}, None),
        ({"RoleId": "ReadOnly"}, None, "role 'ReadOnly' lacks"),
        ({"RoleId": "Audit"}, {"AssignedPrivileges": ["Login"]}, "role 'Audit' lacks"),
        (
            {"RoleId": "C1"},
            {"AssignedPrivileges": ["Login"], "OemPrivileges": ["Supervisor"]},
            None,
        ),
        (
            {
                "RoleId": "ReadOnly",
                "Oem": {"Hpe": {"Privileges": {"VirtualPowerAndResetPriv": True}}},
            },
            None,
            None,
        ),
        (
            {"Oem": {"Hp": {"Privileges": {"VirtualPowerAndResetPriv": False}}}},
            None,
            "Virtual Power",
        ),
        ({"PasswordChangeRequired": True}, None, "password must be changed"),
        ({"UserName": "another", "RoleId": "ReadOnly"}, None, None),
    ],
)
def test_an_account_that_may_not_switch_is_found_beforehand(scripted, account, role, words):
    offer(scripted)
    ours = {"UserName": "admin", "Links": {"Role": link("/role")}, **account}
    accounts = collection(scripted, "/accounts", lambda request: request.answer(403), ours)
    scripted.tree |= {ROOT: {"AccountService": link("/as")}, "/as": {"Accounts": accounts}}
    scripted.tree["/role"] = role
    assert [words in each for each in scripted.bmc.obstacles()] == ([True] if words else [])


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (400, error("iLO.2.15.InvalidOperationForSystemState"), BmcUnavailable, "ForSystemState"),
        (
            400,
            {"Messages": [{"MessageID": "iLO.0.10.UnableToModifyDuringSystemPOST"}]},
            BmcUnavailable,
            "POST",
        ),
        (
            400,
            error("IDRAC.2.8.SYS518", Message="Not ready."),
            BmcUnavailable,
            r"Not ready\. \(IDRAC",
        ),
        (409, error("IDRAC.2.9.PSU501", Message="Try later."), BmcUnavailable, "Try later"),
        (503, b"<html><h1>Starting</h1></html>", BmcUnavailable, ": Starting$"),
        (429, b"", BmcUnavailable, "no reason given"),
        (400, error("X.1.Lid", MessageArgs=["open"]), BmcError, r": open \(X.1.Lid\)$"),
        (
            403,
            {"error": {"@Message.ExtendedInfo": {"Message": "No\x1b licence"}}},
            BmcError,
            ": No licence$",
        ),
    ],
)
def test_an_answer_means_not_yet_or_no_and_is_shown(scripted, status, body, kind, words):
    offer(scripted, state="Off")
    scripted.refusals.append((status, body))
    with pytest.raises(BmcError, match=words) as caught:
        scripted.bmc.set_power(Power.ON)
    assert isinstance(caught.value, BmcUnavailable) == (kind is BmcUnavailable)
    scripted.bmc.set_power(Power.ON)
    assert sent(scripted) == ["On", "On"]


def test_a_system_that_is_gone_for_a_while_is_waited_for_and_a_wrong_one_is_not(scripted):
    with pytest.raises(BmcError, match=f"bmc.system: this BMC has {SYSTEM}$") as caught:
        opened(scripted, system="Self").power()
    assert not isinstance(caught.value, BmcUnavailable)
    scripted.bmc.power()
    del scripted.tree[SYSTEM]
    with pytest.raises(BmcUnavailable):
        scripted.bmc.power()


@pytest.mark.parametrize("name", ["2", f"{SYSTEMS}/2"])
def test_one_of_several_systems_is_named_by_its_id_or_its_path(scripted, name):
    scripted.tree[SYSTEMS]["Members"].append(link(f"{SYSTEMS}/2"))
    scripted.tree[f"{SYSTEMS}/2"] = {"PowerState": "Off"}
    opened(scripted, system=name).set_power(Power.ON)
    assert [path for path, _ in scripted.writes] == [f"{SYSTEMS}/2/Actions/ComputerSystem.Reset"]


def test_bytes_of_a_fru_in_the_json_do_no_harm(scripted):
    raw = b'\xef\xbb\xbf{"SerialNumber": "CN123\x00\x00", "Model": "\xff", "PowerState": "On"}'
    scripted.tree[SYSTEM] = lambda request: request.answer(200, raw)
    assert scripted.bmc.identity().serial == "CN123"


@pytest.mark.parametrize(
    ("interface", "listed"),
    [
        ({"MacAddress": OTHER}, True),
        ({"MACAddress": "00:00:00:00:00:00", "PermanentMACAddress": OTHER}, True),
        ({"MACAddress": OLD}, False),
        ({"MACAddress": OWN}, False),
        ({"MACAddress": "BE:3A:F2:B6:05:9F"}, False),
        ({"MACAddress": "20:00:00:25:b5:00:00:0f"}, False),
        ({"MACAddress": OTHER, "EthernetInterfaceType": "Virtual"}, False),
        ({"MACAddress": OTHER, "Status": {"State": "Absent"}}, False),
        ({"MACAddress": OTHER, "Links": {"HostInterface": link("/usb")}}, False),
    ],
)
def test_only_the_ports_of_cards_are_the_servers_macs(scripted, interface, listed):
    scripted.tree[f"{SYSTEM}/Nics/0"] = interface
    assert sorted(scripted.bmc.host_macs()) == [OLD, OTHER][: 1 + listed]


def test_huawei_names_the_link_to_its_manager_otherwise(scripted):
    scripted.tree[SYSTEM]["Links"] = {"Managers": scripted.tree[SYSTEM]["Links"]["ManagedBy"]}
    assert scripted.bmc.identity().firmware["bmc"] == "7.0"


def test_a_light_that_can_only_blink(scripted):
    scripted.tree[SYSTEM]["IndicatorLED"] = "Off"
    scripted.refusals.append((400, error("Base.1.8.PropertyValueNotInList")))
    assert scripted.bmc.set_locator(True)
    assert scripted.tree[SYSTEM]["IndicatorLED"] == "Blinking"


def test_an_error_is_none_if_the_power_has_changed(scripted):
    def system(request):
        request.answer(200, {"PowerState": "On" if scripted.writes else "Off"})

    scripted.tree[SYSTEM] = system
    scripted.refusals.append((400, error("Base.1.8.GeneralError")))
    scripted.bmc.set_power(Power.ON)
    assert sent(scripted) == ["On"]


def test_cards_may_be_listed_under_the_chassis_alone(scripted):
    del scripted.tree[SYSTEM]["EthernetInterfaces"]
    ports = collection(scripted, "/ports", {"AssociatedNetworkAddresses": ["02000000000D"]})
    adapters = collection(scripted, "/adapters", {"NetworkPorts": ports})
    scripted.tree[CHASSIS]["NetworkAdapters"] = adapters
    assert scripted.bmc.host_macs() == (OTHER,)


@pytest.mark.parametrize(
    "twin", [{"EthernetInterfaceType": "Virtual"}, {"VLAN": {"VLANEnable": True, "VLANId": 7}}]
)
def test_the_swapper_passes_over_a_twin_of_the_card(scripted, twin):
    scripted.tree[f"{SYSTEM}/Nics/0"] = {"MACAddress": OLD, **twin}
    swapper = open_swapper(SwapperChoice("redfish"))
    swapper.apply(scripted.job)
    assert scripted.writes == [(NIC, {"MACAddress": SPARE})]
    assert swapper.observe(scripted.job).mac == SPARE


def test_twins_that_cannot_be_told_apart_name_the_option(scripted):
    scripted.tree[f"{SYSTEM}/Nics/0"] = {"MACAddress": OLD}
    with pytest.raises(SwapperError, match="option 'interface'"):
        open_swapper(SwapperChoice("redfish")).plan(scripted.job)


def adapter_with(scripted, kind, *members):
    return {kind: collection(scripted, f"/{kind}", *members)}


@pytest.mark.parametrize("place", ["chassis", "system", "Hpe", "Hp", "interface", "linked"])
@pytest.mark.parametrize("form", ["Ports", "NetworkDeviceFunctions", "PhysicalPorts"])
def test_a_card_is_found_beside_the_onboard_nic_wherever_it_is_listed(scripted, place, form):
    adapter = {
        "Ports": adapter_with(scripted, "Ports", {"Ethernet": {"AssociatedMACAddresses": [OTHER]}}),
        "NetworkDeviceFunctions": adapter_with(
            scripted,
            "NetworkDeviceFunctions",
            {"Ethernet": {"MACAddress": OTHER}},
            {"Ethernet": {"MACAddress": SPARE}, "DeviceEnabled": False},
        ),
        "PhysicalPorts": {"PhysicalPorts": [{"MacAddress": OTHER}]},
    }[form]
    adapters, system = collection(scripted, "/adapters", adapter), scripted.tree[SYSTEM]
    if place in ("chassis", "system"):
        scripted.tree[CHASSIS if place == "chassis" else SYSTEM]["NetworkAdapters"] = adapters
    elif place == "interface":
        system["NetworkInterfaces"] = adapters
    elif place == "linked":
        interface = {"Links": {"NetworkAdapter": link("/adapters/0")}}
        system["NetworkInterfaces"] = collection(scripted, "/interfaces", interface)
    else:
        system["Oem"] = {place: {"Links": {"NetworkAdapters": adapters}}}
    assert scripted.bmc.host_macs() == (OLD, OTHER)
    assert scripted.bmc.cards() == {"0": {OTHER}}


def test_half_a_list_of_macs_is_never_given(scripted):
    scripted.tree[CHASSIS]["NetworkAdapters"] = link("/adapters")
    scripted.tree["/adapters"] = lambda request: request.answer(503)
    assert scripted.bmc.host_macs() == ()
    scripted.tree["/adapters"] = lambda request: request.answer(403)
    assert scripted.bmc.host_macs() == (OLD,)


def test_an_address_that_the_firmware_replaced_is_not_listed(scripted):
    scripted.tree[NIC] = {"MACAddress": SPARE, "PermanentMACAddress": OLD}
    adapter = adapter_with(scripted, "NetworkPorts", {"AssociatedNetworkAddresses": [OLD]})
    scripted.tree[CHASSIS]["NetworkAdapters"] = collection(scripted, "/adapters", adapter)
    assert scripted.bmc.host_macs() == (SPARE,)


def test_ports_come_in_their_own_order_however_they_are_listed(scripted):
    macs = [f"02:00:00:00:01:{99 - number}" for number in range(12)]
    ports = collection(scripted, "/ports", *({"MACAddress": mac} for mac in macs))
    scripted.tree[SYSTEM]["EthernetInterfaces"] = ports
    scripted.tree["/ports"]["Members"].reverse()
    assert list(scripted.bmc.host_macs()) == macs


@pytest.mark.parametrize("sign", ["link", "id", "manager"])
def test_the_usb_link_to_the_bmc_is_no_card_in_any_list_and_is_never_changed(scripted, sign):
    path = f"{SYSTEM}/Nics/usb0" if sign == "id" else NIC
    scripted.tree[f"{SYSTEM}/Nics"] = {"Members": [link(path)]}
    scripted.tree[path] = {"MACAddress": OLD}
    if sign == "link":
        scripted.tree[path]["Links"] = {"HostInterface": link("/usb")}
    elif sign == "manager":
        scripted.tree["/ends"] = {"Members": [link(path)]}
        usb = collection(scripted, "/usb", {"HostEthernetInterfaces": link("/ends")})
        scripted.tree[MANAGER]["HostInterfaces"] = usb
    adapter = adapter_with(scripted, "NetworkPorts", {"AssociatedNetworkAddresses": [OLD]})
    scripted.tree[CHASSIS]["NetworkAdapters"] = collection(scripted, "/adapters", adapter)
    assert (scripted.bmc.host_macs(), scripted.bmc.cards()) == ((), {})
    for options in ({}, {"interface": path}):
        with pytest.raises(SwapperError, match=r"USB link|BMC's own interface"):
            open_swapper(SwapperChoice("redfish", options)).apply(scripted.job)
    assert scripted.writes == []
