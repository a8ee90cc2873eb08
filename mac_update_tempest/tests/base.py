"""What all our test classes share: facts about the cloud, evidence and known deviations."""

import functools
import hashlib
import json

from tempest import config
from tempest.lib import exceptions
from testtools import content, content_type

from hil import catalog
from mac_update_tempest import evidence
from mac_update_tempest.services.ironic import IronicClient

CONF = config.CONF


class MacUpdateMixin:
    """Goes before a Tempest base class, whose `credentials` include "admin"."""

    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        if not CONF.service_available.neutron:
            raise cls.skipException("[service_available] neutron is false")

    @classmethod
    @functools.cache
    def listed_extensions(cls):
        listed = cls.os_admin.network_extensions_client.list_extensions()["extensions"]
        return {extension["alias"] for extension in listed}

    @classmethod
    def has_extension(cls, alias):
        """Configuration decides, so that a lost extension fails. "all" means the cloud's list."""
        configured = CONF.network_feature_enabled.api_extensions
        return alias in (cls.listed_extensions() if "all" in configured else configured)

    @classmethod
    def lacks(cls, feature):
        """Why the cloud has no such feature, or None if it has it.

        A feature is a Neutron extension's alias, unless the class has a `lacks_<feature>` method.
        """
        if probe := getattr(cls, "lacks_" + feature.replace("-", "_"), None):
            return probe()
        return None if cls.has_extension(feature) else f"Neutron has no {feature} extension"

    @classmethod
    def lacks_ironic(cls):
        if (configured := CONF.mac_update_feature_enabled.ironic) is not None:
            return None if configured else "[mac_update_feature_enabled] ironic is false"
        if getattr(CONF.service_available, "ironic", False):
            return None
        try:
            cls.os_admin.auth_provider.base_url(ironic_client(cls.os_admin).filters)
        except exceptions.EndpointNotFound:
            return "the service catalog has no baremetal endpoint"
        return None

    @classmethod
    @functools.cache
    def agents(cls):
        if "agent" not in cls.listed_extensions():
            return []
        return cls.os_admin.network_agents_client.list_agents()["agents"]

    @classmethod
    def backend(cls):
        """One of `catalog.BACKENDS`, or None for any other."""
        if CONF.mac_update.backend:
            return CONF.mac_update.backend
        if any(agent["agent_type"].startswith("OVN") for agent in cls.agents()):
            return "ovn"
        switches = [agent for agent in cls.agents() if agent["agent_type"] == "Open vSwitch agent"]
        if any(agent["configurations"].get("enable_distributed_routing") for agent in switches):
            return "ovs-dvr"
        return "ovs" if switches else None

    @classmethod
    def tolerance(cls):
        release = CONF.mac_update.release or catalog.RELEASES[-1]
        return catalog.Tolerance(release, cls.backend(), CONF.mac_update.strict)

    def setUp(self):
        super().setUp()
        # Tells two clouds apart without putting an address into a report.
        endpoint = f"{CONF.identity.uri_v3} {CONF.identity.region}".encode()
        cloud = {
            **vars(self.tolerance()),
            "id": hashlib.sha256(endpoint).hexdigest()[:12],
            "versions": CONF.mac_update.versions,
        }
        record = {"version": evidence.FORMAT_VERSION, "cloud": cloud, "deviations": [], "swaps": []}
        self._record = record
        # Read when the test ends, so it holds all that was added until then.
        lazy = content.Content(content_type.JSON, lambda: [_json(record)])
        self.addDetail(evidence.RECORD_DETAIL, lazy)

    def attach(self, name, value):
        """Attach evidence: bytes as they are, anything else as JSON."""
        binary = isinstance(value, bytes)
        kind = content_type.ContentType("application", "octet-stream" if binary else "json")
        data = value if binary else _json(value)
        self.addDetailUniqueName(name, content.Content(kind, lambda: [data]))

    def attach_swap(self, swap):
        self._record["swaps"].append(swap.to_json())

    def deviates(self, deviation_id, seen):
        """End a test that saw exactly this known wrong behaviour: skip if tolerated, else fail.

        Call it after every other assertion that can still be made. `seen` is one sentence.
        """
        objection = self.tolerance().objection(deviation_id)
        self._record["deviations"].append(
            {"id": deviation_id, "tolerated": not objection, "seen": seen}
        )
        if objection:
            self.fail(f"{seen} This is the deviation {deviation_id}, but {objection}.")
        raise self.skipException(f"{evidence.DEVIATION_SKIP}{deviation_id}: {seen}")


def ironic_client(manager):
    """An Ironic client with the credentials of a Tempest client manager."""
    return IronicClient(
        manager.auth_provider,
        "baremetal",
        CONF.identity.region,
        endpoint_type=CONF.network.endpoint_type,
        **config.service_client_config(),
    )


def _json(value):
    return json.dumps(value, indent=1, default=str).encode()
