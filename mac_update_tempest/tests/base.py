"""What all our test classes share: facts about the cloud, evidence and known deviations."""

import functools
import hashlib
import json
import urllib.parse
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from tempest import clients, config
from tempest.lib import exceptions
from testtools import content, content_type

from hil import catalog
from mac_update_tempest import evidence, release
from mac_update_tempest.report import scrub
from mac_update_tempest.services.ironic import IronicClient
from mac_update_tempest.tests import accounts, preparation, tempest_internals
from mac_update_tempest.tests.features import Feature, Features, HasFeatures, is_configured
from mac_update_tempest.tests.tempest_internals import Json
from mac_update_tempest.version import build_version

if TYPE_CHECKING:
    from hil.record import SwapRecord

CONF = config.CONF

# Test runners print an attachment only if its type is text.
_JSON = content_type.ContentType("text", "x-json", {"charset": "utf8"})
_TEXT = content_type.ContentType("text", "x-evidence", {"charset": "utf8"})
_PACKED = content_type.ContentType("text", evidence.SUBTYPE, {"charset": "utf8"})


def _why_no_ironic(test: type["MacUpdateMixin"]) -> str | None:
    if (configured := CONF.mac_update_feature_enabled.ironic) is not None:
        return None if configured else "[mac_update_feature_enabled] ironic is false"
    if getattr(CONF.service_available, "ironic", False):
        return None
    if not (regions := _regions(test.os_admin, "baremetal")):
        return "the service catalog has no baremetal endpoint"
    # Tempest would fall back on another region's Ironic, which talks to another Neutron.
    if _region() in _regions(test.os_admin, CONF.network.catalog_type) - regions:
        option = "[network] region" if CONF.network.region else "[identity] region"
        return f"the service catalog has no baremetal endpoint in {option} {_region()}"
    return None


class MacUpdateMixin(HasFeatures, tempest_internals.Mixin):
    """What all our test classes share.

    It goes before a Tempest base class, whose `credentials` include "admin".
    """

    features: ClassVar[Features] = {"ironic": Feature(_why_no_ironic)}
    nudges: ClassVar[list[Json]]

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.service_available.neutron:
            raise cls.skipException("[service_available] neutron is false")

    @classmethod
    def get_client_manager(cls, *args: Any, **kwargs: Any) -> clients.Manager:
        """Get an account, and note it so that `mac-update cleanup` knows them all."""
        provider = cls._get_credentials_provider()
        accounts.stamp_accounts_of(provider)
        try:
            manager = super().get_client_manager(*args, **kwargs)
        except exceptions.InvalidCredentials as error:
            if accounts.is_dynamic(provider):
                raise
            raise cls.skipException(f"[auth] test_accounts_file is not enough: {error}") from None
        accounts.note(manager.credentials)
        return manager

    @classmethod
    def resource_setup(cls) -> None:
        # The quotas of a pre-provisioned project are the operator's to set.
        if accounts.is_dynamic(cls._get_credentials_provider()) and cls.has_extension("quotas"):
            for name in {"primary", "admin"}.intersection(map(str, cls.credentials)):
                project = getattr(cls, f"os_{name}").credentials.project_id
                client = cls.os_admin.network_quotas_client
                preparation.make_room(client, project, cls.addClassResourceCleanup)
        super().resource_setup()

    @classmethod
    @functools.cache
    def listed_extensions(cls) -> set[str]:
        listed = cls.os_admin.network_extensions_client.list_extensions()["extensions"]
        return {extension["alias"] for extension in listed}

    @classmethod
    def has_extension(cls, alias: str) -> bool:
        """Whether Neutron has loaded it, and tempest.conf lets the tests use it.

        The option alone is not enough: devstack lists all that a backend could support.
        """
        return alias in cls.listed_extensions() and is_configured(alias)

    @classmethod
    @functools.cache
    def agents(cls) -> list[Json]:
        if "agent" not in cls.listed_extensions():
            return []
        return list(cls.os_admin.network_agents_client.list_agents()["agents"])

    @classmethod
    def backend(cls) -> str | None:
        """Neutron's backend: one of `catalog.BACKENDS`, or None for any other."""
        if CONF.mac_update.backend:
            return str(CONF.mac_update.backend)
        if any(agent["agent_type"].startswith("OVN") for agent in cls.agents()):
            return "ovn"
        switches = [agent for agent in cls.agents() if agent["agent_type"] == "Open vSwitch agent"]
        if any(agent["configurations"].get("enable_distributed_routing") for agent in switches):
            return "ovs-dvr"
        return "ovs" if switches else None

    @classmethod
    @functools.cache
    def _release(cls) -> release.Release:
        if CONF.mac_update.release:
            return release.learn(CONF.mac_update.release)
        ironic = nova = None
        if not cls.lacks("ironic"):
            ironic = release.version_document(ironic_client(cls.os_admin))
        if CONF.service_available.nova:
            nova = release.version_document(cls.os_admin.servers_client)
        return release.learn(ironic=ironic, nova=nova, extensions=cls.listed_extensions())

    @classmethod
    def tolerance(cls) -> catalog.Tolerance:
        return catalog.Tolerance(cls._release().name, cls.backend(), CONF.mac_update.strict)

    @classmethod
    def _cloud_facts(cls) -> Json:
        identity = f"{CONF.identity.uri_v3} {CONF.identity.region}".encode()
        url = urllib.parse.urlsplit(CONF.identity.uri_v3 or "")
        return {
            **vars(cls.tolerance()),
            "id": hashlib.sha256(identity).hexdigest()[:12],
            # A URL may hold a login.
            "endpoint": f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}",
            "region": _region(),
            "release_source": cls._release().source,
            "plugin": build_version(),
            "versions": CONF.mac_update.versions,
            "fault": CONF.mac_update.fault or None,
            "fixes": CONF.mac_update.fixes,
        }

    def setUp(self) -> None:
        super().setUp()
        self.addCleanup(preparation.reset)
        record: Json = {"version": evidence.FORMAT_VERSION, "cloud": self._cloud_facts()}
        record.update(deviations=[], swaps=[])
        self._record = record
        # On the class, since the ports and guests that its tests share are made by class methods.
        type(self).nudges = record["nudges"] = []
        # Read when the test ends, so it holds all that was added until then.
        self.addDetail(evidence.RECORD_DETAIL, content.Content(_JSON, lambda: [_json(record)]))

    def attach(self, name: str, value: object) -> None:
        """Attach evidence: bytes as a program's output or as a file, anything else as JSON."""
        if not isinstance(value, bytes):
            kind, data = _JSON, _json(value)
        elif name == evidence.CONSOLE_DETAIL or b"\0" not in value:
            kind, data = _TEXT, scrub.console(value).encode()
        else:
            kind, data = _PACKED, evidence.pack(value)
        self.addDetailUniqueName(name, content.Content(kind, lambda: [data]))

    def attach_swap(self, swap: "SwapRecord") -> None:
        self._record["swaps"].append(swap.to_json())

    @classmethod
    def nudged(cls, nudge_id: str, seen: str) -> None:
        """Record help that the running test gave the cloud. The report lists it."""
        cls.nudges.append({"id": nudge_id, "seen": seen})

    def allowed_for(self, deviation_id: str, seen: str) -> None:
        """Record a deviation that did not end the test, since a certification may be stricter."""
        self._record.setdefault("allowed", []).append({"id": deviation_id, "seen": seen})

    def deviates(self, deviation_id: str, seen: str) -> NoReturn:
        """End a test that saw exactly this known wrong behaviour: skip if tolerated, else fail.

        Call it after every other assertion that can still be made, and after following the
        deviation's workaround through. `seen` is one sentence.
        """
        objection = self.tolerance().objection(deviation_id)
        self._record["deviations"].append(
            {"id": deviation_id, "tolerated": not objection, "seen": seen}
        )
        if objection:
            self.fail(f"{seen} This is the deviation {deviation_id}, but {objection}.")
        raise self.skipException(f"{evidence.DEVIATION_SKIP}{deviation_id}: {seen}")


def ironic_client(manager: clients.Manager) -> IronicClient:
    """An Ironic client with the credentials of a Tempest client manager."""
    return IronicClient(
        manager.auth_provider,
        "baremetal",
        _region(),
        endpoint_type=CONF.network.endpoint_type,
        **config.service_client_config(),
    )


def _region() -> str:
    """The region of the Neutron under test."""
    return str(CONF.network.region or CONF.identity.region)


def _regions(manager: clients.Manager, service_type: str) -> set[str]:
    _, token = manager.auth_provider.get_auth()
    services = [service for service in token["catalog"] if service["type"] == service_type]
    return {endpoint["region"] for service in services for endpoint in service["endpoints"]}


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1, default=str).encode()
