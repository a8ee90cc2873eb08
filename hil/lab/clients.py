"""What makes the lab look like any other cloud: a tempest.conf, a clouds.yaml and their secret."""

import json
import re
import sys

import yaml

from hil.lab.definition import ETC, LAB
from hil.lab.instance import ENVIRONMENT_FILE
from hil.lab.plan import merge, render
from hil.lab.site import REGION, Site
from hil.lab.venvs import pinned_versions

CLOUD = "lab"
# The service user is the one whose token both Neutron and Ironic take for an administrator's.
CLOUDS = {CLOUD: "service", "lab-admin": "admin", "lab-system": "system"}


def write_settings(site: Site) -> None:
    folder = site.directory
    extensions = site.call("network", "GET", "/v2.0/extensions")["extensions"]
    site.tell_tempest(
        "network-feature-enabled", api_extensions=tuple(sorted(e["alias"] for e in extensions))
    )
    site.tell_tempest(
        "mac_update",
        release=site.options.release,
        backend=site.options.backend,
        fixes=site.options.fixes,
        fault=site.options.fault or "",
        versions=tuple(map(":".join, _versions(site).items())),
    )
    learnt = [{"tempest": settings} for settings in site.for_tempest]
    tempest = merge([*learnt, site.plan.settings])["tempest"]
    site.write(ETC / "tempest.conf", render(tempest))
    users = CLOUDS | {name: user for part in site.plan.parts for name, user in part.clouds.items()}
    clouds = {
        name: {"auth": site.login(user), "region_name": REGION, "interface": "public"}
        for name, user in users.items()
    }
    site.write(ETC / "clouds.yaml", yaml.safe_dump({"clouds": clouds}))
    hosts = merge({"hosts": part.hosts} for part in site.plan.parts)["hosts"]
    entries = [{"name": name, "python": [sys.executable], **host} for name, host in hosts.items()]
    site.write(ETC / "hosts.yaml", yaml.safe_dump({"version": 1, "hosts": entries}))
    environment = {
        "OS_CLOUD": CLOUD,
        "OS_CLIENT_CONFIG_FILE": str(ETC / "clouds.yaml"),
        "OS_AUTH__ADMIN_PASSWORD": site.password("admin"),
        "TEMPEST_CONFIG_DIR": str(ETC),
        "TEMPEST_CONFIG": "tempest.conf",
        "MAC_UPDATE_LAB_DIR": str(folder),
        "MAC_UPDATE_STATE_DIR": str(tempest["mac_update_hil"]["state_dir"]),
        "OVN_NB_DB": "unix:/run/ovn/nb.sock",
        "OVN_SB_DB": "unix:/run/ovn/sb.sock",
    }
    if site.options.fixes:  # for the report of a swap, which reads no tempest.conf
        environment["OS_MAC_UPDATE__FIXES"] = ",".join(site.options.fixes)
    if inventory := tempest["mac_update_hil"].get("inventory"):
        environment["MAC_UPDATE_INVENTORY"] = str(inventory)
    site.write(LAB / ENVIRONMENT_FILE, json.dumps(environment))


def _versions(site: Site) -> dict[str, str]:
    pins = {}
    for venv in site.venvs:
        pins.update(pinned_versions(site.options.release, venv))
    versions = {}
    for part in site.plan.parts:
        for label, package in part.packages.items():
            versions[label] = "local checkout" if label in site.options.sources else pins[package]
        for label, program in part.programs.items():
            number = re.search(r"\d+(\.\d+)+", site.run(f"{program} --version"))
            versions[label] = number[0] if number else "unknown"
    return versions
