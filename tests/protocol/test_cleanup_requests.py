"""`mac-update cleanup` against a mock of the services, for what the lab's cloud never does."""

import http.server
import json
import threading

import pytest
import trustme
import yaml
from support import tls_proxy

from mac_update_tempest.cleanup import ledger
from mac_update_tempest.cli.main import main

RUN = "0123456789"


def stamped(kind):
    return f"tempest-mac-update-run-{RUN}-{kind}-1"


class Cloud(http.server.BaseHTTPRequestHandler):
    """Answers from `server.pages`, and with 404 for all else."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.answer(*self.server.pages.get(path + "?marker" * ("marker" in query), (404, {})))

    def do_DELETE(self):
        self.server.deleted.append(self.path)
        self.server.pages.pop(self.path, None)
        self.answer(*self.server.refusals.get(self.path, (200, {})))

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.deleted, server.refusals = [], {}
        project = {"id": "ours", "name": "test", "tags": [stamped("account")]}
        user = {"id": "user", "name": "test", "description": stamped("account")}
        networks = [{"id": name, "project_id": name} for name in ("theirs", "ours")]
        more = [{"rel": "next", "href": f"{url}/behind-a-proxy?marker=theirs"}]
        servers = [{"id": name, "name": "vm", "tenant_id": name} for name in ("theirs", "ours")]
        keys = [{"keypair": {"name": name}} for name in ("laptop", stamped("key"))]
        pages = {
            "/v3/projects": {"projects": [project]},
            "/v3/users": {"users": [user]},
            "/v3/roles": {"roles": []},
            "/v2.0/ports": {"ports": []},
            "/v2.0/subnets": {"subnets": []},
            "/v2.0/networks": {"networks": networks[:1], "networks_links": more},
            "/v2.0/networks?marker": {"networks": networks[1:]},
            "/v2.1/servers/detail": {"servers": servers},
            "/v2.1/servers/ours": {"server": servers[1]},
            "/v2.1/os-keypairs": {"keypairs": keys},
        }
        paths = {"identity": "v3", "network": "v2.0", "compute": "v2.1"}
        for path in paths.values():
            links = [{"rel": "self", "href": f"{url}/{path}"}]
            version = {"id": path, "status": "CURRENT", "links": links}
            pages[f"/{path}"] = {"version": version}
        server.pages = {path: (200, page) for path, page in pages.items()}
        entry = {f"{kind}_endpoint_override": f"{url}/{path}" for kind, path in paths.items()}
        clouds = {"clouds": {"mock": {"auth_type": "none", **entry}}}
        (tmp_path / "clouds.yaml").write_text(yaml.safe_dump(clouds))
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        monkeypatch.setenv("OS_CLOUD", "mock")
        monkeypatch.setenv("MAC_UPDATE_STATE_DIR", str(tmp_path))
        ledger.Ledger(tmp_path, RUN).close()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_every_page_is_read_and_servers_go_first(cloud, capsys):
    assert (main(["cleanup"]), cloud.deleted) == (3, [])
    assert "add --delete" in capsys.readouterr().out

    assert main(["cleanup", "--delete"]) == 0
    assert cloud.deleted == [
        "/v2.1/servers/ours",
        "/v2.1/os-keypairs/laptop?user_id=user",
        f"/v2.1/os-keypairs/{stamped('key')}?user_id=user",
        "/v2.0/networks/ours",
        "/v3/users/user",
        "/v3/projects/ours",
    ]


def test_a_provisioned_user_loses_only_the_runs_key_pair(cloud, tmp_path):
    cloud.pages["/v3/users"] = (200, {"users": [{"id": "user", "name": "test"}]})
    book = ledger.Ledger(tmp_path, RUN)
    book.note_account("ours", "user")
    book.close()

    assert main(["cleanup", "--delete"]) == 0
    of_user = [path for path in cloud.deleted if "user" in path]
    assert of_user == [f"/v2.1/os-keypairs/{stamped('key')}?user_id=user"]


def test_a_refusal_stops_before_the_project_that_shows_whose_the_rest_is(cloud, capsys):
    cloud.refusals["/v2.0/networks/ours"] = (409, {"NeutronError": {"message": "It is in use"}})

    assert main(["cleanup", "--delete"]) == 1
    assert cloud.deleted[-1] == "/v2.0/networks/ours"
    assert "It is in use" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("path", "page", "status", "words"),
    [
        ("/v3/projects", (403, {}), 2, "administrator's credentials"),
        ("/v3/projects", (404, {}), 1, "no list of projects"),
        ("/v2.0/ports", (404, {}), 1, "no list of ports"),
        ("/v3/users", (200, {"users": [], "truncated": True}), 1, "cuts its list"),
        ("/v2.0/networks?marker", (500, {}), 1, "500"),
        ("/v2.0/networks?marker", (404, {}), 1, "no list of networks"),
    ],
)
def test_nothing_is_deleted_on_a_partial_picture(cloud, capsys, path, page, status, words):
    cloud.pages[path] = page

    assert (main(["cleanup", "--delete"]), cloud.deleted) == (status, [])
    assert words in capsys.readouterr().err


def test_a_private_authority_is_trusted_only_if_the_entry_names_it(cloud, tmp_path, capsys):
    authority, clouds = trustme.CA(), tmp_path / "clouds.yaml"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with tls_proxy.in_front_of(cloud.server_port, authority) as proxy:
        text = clouds.read_text().replace(f"http://127.0.0.1:{cloud.server_port}", proxy.url)
        clouds.write_text(text)
        assert (main(["cleanup", "--delete"]), cloud.deleted) == (1, [])
        assert "cacert" in capsys.readouterr().err

        clouds.write_text(f"{text}    cacert: {tmp_path / 'ca.pem'}\n")
        assert main(["cleanup"]) == 3


def test_a_region_that_the_entry_does_not_have_is_named(cloud, tmp_path, monkeypatch, capsys):
    with (tmp_path / "clouds.yaml").open("a") as clouds:
        clouds.write("    regions: [RegionOne]\n")
    monkeypatch.setenv("OS_REGION_NAME", "Nowhere")

    assert (main(["cleanup", "--delete"]), cloud.deleted) == (2, [])
    assert "Nowhere" in capsys.readouterr().err
