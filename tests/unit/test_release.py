"""The release is learnt from the APIs, and decides what is tolerated."""

import http.server
import json
import threading

import pytest
from hypothesis import given, settings, strategies
from tempest.lib.common import rest_client

from hil import catalog
from hil.catalog import Tolerance
from mac_update_tempest import release

NEWEST = catalog.RELEASES[-1]
TAGS, STATEFULNESS = "tag-creation", "security-groups-default-statefulness"


def root(version):
    return {"versions": [{"id": "v2.0", "version": ""}, {"id": "v2.1", "version": version}]}


@pytest.mark.parametrize(
    ("ironic", "nova", "extensions", "name"),
    [
        ("1.96", "2.100", [TAGS], "2025.1"),
        ("1.101", None, [], "2025.2"),
        (None, "2.100", [TAGS], "2025.1 or 2025.2"),
        (None, None, [TAGS], "2025.1 to 2026.2"),
        (None, None, [TAGS, STATEFULNESS], "2026.2"),
        ("1.109", None, [TAGS], "2025.2 or 2026.1"),
        ("1.109", "2.103", [TAGS], "2026.1"),
        ("1.120", None, [STATEFULNESS], "newer than 2026.2"),
        ("1.120", "2.104", [STATEFULNESS], "2026.2"),
        ("1.9", None, [], "older than 2024.1"),
        ("1.101", None, [STATEFULNESS], "2025.2 to 2026.2"),
        (None, None, [], f"{catalog.RELEASES[0]} to {NEWEST}"),
    ],
)
def test_the_apis_name_the_release(ironic, nova, extensions, name):
    learnt = release.learn(ironic=root(ironic), nova=root(nova), extensions=extensions)
    assert learnt.name == name
    assert all(clue in learnt.source for clue in (ironic, nova, *extensions[-1:]) if clue)


def test_a_configured_release_is_taken_at_its_word():
    learnt = release.learn("2025.2", ironic=root("1.115"), option="--release")
    assert learnt == release.Release("2025.2", "set by --release")


@pytest.mark.parametrize("name", catalog.RELEASES)
def test_every_known_release_can_be_learnt(name):
    ironic, nova = ("{}.{}".format(*table[name]) for table in (release._IRONIC, release._NOVA))
    assert release.learn(ironic={"version": {"version": ironic}}, nova=root(nova)).name == name


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    strategies.recursive(
        strategies.none() | strategies.sampled_from(["1.96", "1.200", "", "x", 7]),
        lambda inner: (
            strategies.lists(inner)
            | strategies.dictionaries(strategies.sampled_from(["version", "versions"]), inner)
        ),
        max_leaves=6,
    )
)
def test_any_document_leaves_a_release_to_judge_by(document):
    assert Tolerance(release.learn(ironic=document).name).releases


@pytest.mark.parametrize(
    ("name", "tolerated", "caveat"),
    [
        ("2025.1", {"spelling-kept"}, None),
        ("2025.1 or 2025.2", {"spelling-kept", "ironic-attach-resets-mac"}, "only to 2025.1 or"),
        ("2025.1 to 2026.2", {"spelling-kept", "ironic-attach-resets-mac", "odd-input"}, "only"),
        ("2099.1", {"ironic-attach-resets-mac", "odd-input"}, f"counts as {NEWEST}"),
        (f"newer than {NEWEST}", {"ironic-attach-resets-mac", "odd-input"}, "counts as"),
        ("2023.2", set(), "unsupported"),
        ("older than 2024.1", set(), "unsupported"),
    ],
)
def test_what_each_kind_of_release_tolerates(name, tolerated, caveat):
    tolerance = Tolerance(name)
    asked = {"spelling-kept", "ironic-attach-resets-mac", "odd-input"}
    assert {one for one in asked if not tolerance.objection(one)} == tolerated
    assert caveat in tolerance.caveat if caveat else tolerance.caveat is None


class Service(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/compute/" else 404)
        self.end_headers()
        self.wfile.write(json.dumps(root("2.103")).encode())

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize(
    ("path", "found"),
    [("compute", True), ("compute/v2.1/", True), ("compute/v2.1/0a1b", True), ("gone", False)],
)
def test_the_document_is_fetched_from_the_root_of_the_endpoint(path, found):
    with http.server.HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()

        class Client(rest_client.RestClient):
            base_url = f"http://127.0.0.1:{server.server_port}/{path}"

        document = release.version_document(Client(None, "compute", "one", http_timeout=30))
    assert document == (root("2.103") if found else None)


@pytest.mark.parametrize("deviation", catalog.deviations().values(), ids=lambda one: one.id)
def test_a_deviation_says_what_a_signer_needs(deviation):
    assert deviation.severity in catalog.SEVERITIES
    assert all((deviation.affects, deviation.workaround, deviation.fix))
