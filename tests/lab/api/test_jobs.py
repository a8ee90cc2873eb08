"""Each Zuul job's tests and profile, on a lab with the settings that devstack gives that job.

devstack is not run. What it and the parents set was read in their sources, and is written down
here. What a job adds is read from zuul.d. The lab keeps its own hosts, wiring and guest image.
"""

import configparser
import subprocess
from dataclasses import dataclass, field

import openstack
import pytest
from support import jobs
from support.lab import booted, mac_update

from hil.lab.parts.core import PHYSNET
from hil.lab.venvs import RELEASES, ensure_venv
from mac_update_tempest.certify import profiles, suite

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]


@dataclass(frozen=True)
class Parent:
    flags: tuple  # of `lab up`
    service_plugins: tuple
    extension_drivers: tuple
    neutron: dict = field(default_factory=dict)
    tempest: dict = field(default_factory=dict)
    concurrency: int = 2


PARENTS = {
    "devstack-tempest": Parent(
        ("--backend=ovn", "--nova", "--no-ironic"), ("ovn-router",), ("port_security", "qos")
    ),
    "neutron-ovs-tempest-dvr-ha-multinode-full": Parent(
        ("--backend=ovs-dvr", "--nova", "--no-ironic"),
        ("router", "metering", "trunk"),
        ("port_security",),
        neutron={"DEFAULT": {"l3_ha": True}},
    ),
    "ironic-tempest-functional-python3": Parent(
        (
            "--backend=ovs",
            "--nodes=0",
            "--set=ironic:DEFAULT.enabled_network_interfaces=flat,noop",
            "--set=ironic:DEFAULT.default_network_interface=noop",
        ),
        ("router",),
        ("port_security",),
        neutron={
            "securitygroup": {"enable_security_group": False, "firewall_driver": "noop"},
            # The bridge that the switch driver's devstack plugin makes.
            "genericswitch:genericswitch": {"device_type": "netmiko_fake", "ip": "127.0.0.1"},
        },
        tempest={
            "auth": {"create_isolated_networks": False},
            "compute": {"fixed_network_name": "private"},
            "network": {"shared_physical_network": True},
        },
        concurrency=1,
    ),
}
# What each of devstack's services adds: service plugins, and extension drivers.
SERVICES = {
    "neutron-dns": ((), ("dns_domain_keywords",)),
    "neutron-qos": (("qos",), ("qos",)),
    "neutron-segments": (("segments",), ()),
    "neutron-trunk": (("trunk",), ()),
}
# devstack leaves Neutron's own, which are lower than the lab's.
QUOTAS = {"network": 100, "subnet": 100, "port": 500, "router": 10, "security_group": 10}
OVN_EXTENSIONS = """
from neutron.common.ovn import extensions
print(*extensions.ML2_SUPPORTED_API_EXTENSIONS, *extensions.ML2_SUPPORTED_API_EXTENSIONS_OVN_L3)
"""


def release(job):
    """The lab's newest release stands for master."""
    return RELEASES[-1] if jobs.series(job) == "master" else jobs.series(job)


def lab_flags(job):
    parent, variables = PARENTS[job["parent"]], job["vars"]
    services = [name for name, on in variables.get("devstack_services", {}).items() if on]
    plugins = [*parent.service_plugins, *(one for name in services for one in SERVICES[name][0])]
    drivers = [*parent.extension_drivers, *(one for name in services for one in SERVICES[name][1])]
    settings = {
        "DEFAULT.service_plugins": ",".join(plugins),
        "DEFAULT.dns_domain": "openstackgate.local"
        if "neutron-dns" in services
        else "openstacklocal",
        "ml2.extension_drivers": ",".join(dict.fromkeys(drivers)),
        "oslo_policy.enforce_new_defaults": True,
        **{f"quotas.quota_{resource}": limit for resource, limit in QUOTAS.items()},
    }
    localrc = variables.get("devstack_localrc", {})
    if kind := localrc.get("Q_ML2_TENANT_NETWORK_TYPE"):
        settings["ml2.tenant_network_types"] = settings["ml2.project_network_types"] = kind
        settings["ml2_type_vlan.network_vlan_ranges"] = f"{PHYSNET}:{localrc['TENANT_VLAN_RANGE']}"
    own = variables["devstack_local_conf"].get("post-config", {}).get("$NEUTRON_CONF", {})
    for section, options in [*parent.neutron.items(), *own.items()]:
        settings |= {f"{section}.{option}": value for option, value in options.items()}
    changes = [f"--set=neutron:{option}={value}" for option, value in settings.items()]
    return (*parent.flags, f"--release={release(job)}", *changes)


def api_extensions(job):
    """On OVN, devstack lists all that OVN could support, loaded or not."""
    if "--backend=ovn" not in PARENTS[job["parent"]].flags:
        return "all"
    python = ensure_venv(release(job), "core", print) / "bin/python"
    listed = subprocess.check_output([python, "-c", OVN_EXTENSIONS], text=True, timeout=300).split()
    added = job["vars"]["devstack_localrc"].get("ADDITIONAL_NETWORK_API_EXTENSIONS", "").split(",")
    return ",".join(filter(None, listed + added))


def private_network(lab):
    """devstack makes one for its demo project."""
    with lab.entered():
        demo = openstack.connect(cloud="lab-system").identity.create_project(name="demo").id
        neutron = openstack.connect(cloud="lab-admin").network
        network = neutron.create_network(name="private", project_id=demo).id
        neutron.create_subnet(network_id=network, project_id=demo, cidr="10.1.0.0/26", ip_version=4)
    return network


def configure_tempest(lab, job):
    """Replace what the lab tells our tests with what the job tells them."""
    path, config = lab.directory / "etc/tempest.conf", configparser.RawConfigParser()
    config.read(path)
    for section in [name for name in config if name.startswith("mac_update")]:
        config.remove_section(section)
    config.read_dict(PARENTS[job["parent"]].tempest)
    config.read_dict(jobs.tempest_settings(job))
    config["network-feature-enabled"]["api_extensions"] = api_extensions(job)
    # Zuul fills in the first, and devstack the second.
    config.remove_option("mac_update", "versions")
    if "baremetal_network_id" in config["mac_update"]:
        config["mac_update"]["baremetal_network_id"] = private_network(lab)
    with path.open("w") as file:
        config.write(file)


def alike_jobs():
    """The job on master and the one on the newest branch differ in nothing that a lab can tell."""
    groups = {}
    for name, job in jobs.TEMPEST_JOBS.items():
        variables = {**job["vars"], "devstack_local_conf": None}
        settings = jobs.tempest_settings(job)
        settings = {**settings, "mac_update": {**settings["mac_update"], "release": release(job)}}
        groups.setdefault(repr((lab_flags(job), variables, settings)), []).append(name)
    return [pytest.param(names[0], id="+".join(names)) for names in groups.values()]


@pytest.mark.parametrize("name", alike_jobs())
def test_a_job_passes_and_demands_every_feature_that_its_cloud_has(name, tmp_path):
    job = jobs.TEMPEST_JOBS[name]
    with booted(*lab_flags(job)) as lab:
        configure_tempest(lab, job)
        regex, concurrency = job["vars"]["tempest_test_regex"], PARENTS[job["parent"]].concurrency
        run = lab.tempest(regex, concurrency, timeout=3000)

    profile = profiles.load(job["vars"]["mac_update_profile"], suite.installed())
    (tmp_path / "results.subunit").write_bytes(run.stream)
    done = mac_update(
        *("certify", tmp_path / "results.subunit", "--profile", profile.name),
        *("--out", tmp_path / "bundle"),
    )
    print(done.stdout)
    assert not run.having("fail"), run.tracebacks()
    assert done.returncode == 0, done.stderr
    passed = [
        case for case in suite.installed() if suite.PACKAGE + case.name in run.having("success")
    ]
    assert {need for case in passed for need in case.needs} <= profile.features
