"""What makes the lab look like any other cloud: a tempest.conf, a clouds.yaml and their secret."""

import json
import re
import sys

import yaml

from hil.lab.context import REGION, Context, Ini
from hil.lab.instance import ENVIRONMENT_FILE
from hil.lab.paths import ETC, LAB
from hil.lab.plan import Plan, merge, render
from hil.lab.venvs import pinned_versions

CLOUD = "lab"
# The service user is the one whose token both Neutron and Ironic take for an administrator's.
CLOUDS = {CLOUD: "service", "lab-admin": "admin", "lab-system": "system"}


def write_settings(plan: Plan, context: Context) -> None:
    """Write the files and the environment with which clients find the running lab."""
    folder = context.directory
    extensions = context.call("network", "GET", "/v2.0/extensions")["extensions"]
    about_the_lab: Ini = {
        "network-feature-enabled": {
            "api_extensions": tuple(sorted(each["alias"] for each in extensions))
        },
        "mac_update": {
            "release": context.options.release,
            "backend": context.options.backend,
            "fixes": context.options.fixes,
            "fault": context.options.fault or "",
            "versions": tuple(map(":".join, _versions(plan, context).items())),
        },
    }
    learnt = [{"tempest": settings} for settings in (*context.for_tempest, about_the_lab)]
    tempest = merge([*learnt, plan.settings])["tempest"]
    context.write(ETC / "tempest.conf", render(tempest))
    users = CLOUDS | {name: user for part in plan.parts for name, user in part.clouds.items()}
    clouds = {
        name: {"auth": context.login(user), "region_name": REGION, "interface": "public"}
        for name, user in users.items()
    }
    context.write(ETC / "clouds.yaml", yaml.safe_dump({"clouds": clouds}))
    hosts = merge({"hosts": part.hosts} for part in plan.parts)["hosts"]
    entries = [{"name": name, "python": [sys.executable], **host} for name, host in hosts.items()]
    context.write(ETC / "hosts.yaml", yaml.safe_dump({"version": 1, "hosts": entries}))
    environment = {
        "OS_CLOUD": CLOUD,
        "OS_CLIENT_CONFIG_FILE": str(ETC / "clouds.yaml"),
        "OS_AUTH__ADMIN_PASSWORD": context.password("admin"),
        "TEMPEST_CONFIG_DIR": str(ETC),
        "TEMPEST_CONFIG": "tempest.conf",
        "MAC_UPDATE_LAB_DIR": str(folder),
        "MAC_UPDATE_STATE_DIR": str(tempest["mac_update_hil"]["state_dir"]),
        "OVN_NB_DB": "unix:/run/ovn/nb.sock",
        "OVN_SB_DB": "unix:/run/ovn/sb.sock",
    }
    if context.options.fixes:  # for the report of a swap, which reads no tempest.conf
        environment["OS_MAC_UPDATE__FIXES"] = ",".join(context.options.fixes)
    if inventory := tempest["mac_update_hil"].get("inventory"):
        environment["MAC_UPDATE_INVENTORY"] = str(inventory)
    context.write(LAB / ENVIRONMENT_FILE, json.dumps(environment))


def _versions(plan: Plan, context: Context) -> dict[str, str]:
    pins = {}
    for venv in context.venvs:
        pins.update(pinned_versions(context.options.release, venv))
    versions = {}
    for part in plan.parts:
        for label, package in part.packages.items():
            versions[label] = (
                "local checkout" if label in context.options.sources else pins[package]
            )
        for label, program in part.programs.items():
            number = re.search(r"\d+(\.\d+)+", context.run(f"{program} --version"))
            versions[label] = number[0] if number else "unknown"
    return versions
