"""A real Zuul inside a lab, whose host is also its one node. It ends with the lab.

Zuul comes from its package. ZooKeeper, Java and bubblewrap are unpacked from Debian's, and laid
over /usr in the lab alone. The database is on the lab's MariaDB.
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import requests
import yaml
from support.debian_tools import UNPACK
from uv import find_uv_bin

from hil.clock import CLOCK
from hil.lab import cache
from hil.lab.parts.core import STORE
from hil.lab.plan import render

REQUIREMENTS = ("zuul==14.3.0", "ansible-core==2.18.*")
PACKAGES = ("bubblewrap", "default-jre-headless", "libzookeeper-java")
# The manifest of Debian's ZooKeeper leaves out what TLS needs.
JARS = ("zookeeper", "netty-codec", "netty-resolver", "netty-transport-native-unix-common")
DAEMONS = ("scheduler", "executor", "launcher", "web")
HOME = Path("/run/lab/zuul")  # as the lab sees it
API = "http://127.0.0.1:9000/api/tenant/gate"
CONFIG_PROJECT = "config"
TIMEOUT = 900

SET_UP = f"""
mount -t overlay -o "lowerdir=$1/usr:/usr" zuul /usr
cp -rn "$1/etc/." /etc
mariadb --no-defaults --socket={STORE.socket} --execute='create database zuul'
cd {HOME}
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem \
    -addext subjectAltName=DNS:localhost,IP:127.0.0.1
cat key.pem cert.pem > both.pem
ssh-keygen -q -t ecdsa -N '' -f ssh-key
dropbearkey -t ed25519 -f host-key
mkdir -p logs state/git jobs /run/node/.ssh
cp ssh-key.pub /run/node/.ssh/authorized_keys
echo zuul:x:0:0::/run/node:/bin/sh >> /etc/passwd
"""
ZOOKEEPER = f"""
dataDir={HOME}/state/zookeeper
forceSync=no
admin.enableServer=false
maxSessionTimeout=600000
secureClientPort=2281
secureClientPortAddress=127.0.0.1
serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
ssl.keyStore.location={HOME}/both.pem
ssl.trustStore.location={HOME}/cert.pem
"""


def installed():
    """A folder of the cache, with Debian's packages in root/ and Zuul's environment in 11/."""

    def install(folder):
        # The executor looks for an environment named after each Ansible that it supports.
        venv, uv = folder / "11", [find_uv_bin(), "--quiet"]
        (folder / "9").symlink_to("11")
        for argv in (
            [*uv, "venv", "--python", "/usr/bin/python3", venv],
            [*uv, "pip", "install", "--compile-bytecode", "--python", venv, *REQUIREMENTS],
            ["sh", "-ec", UNPACK, "sh", *PACKAGES],
        ):
            subprocess.run(argv, cwd=folder, check=True, timeout=TIMEOUT)

    entry = cache.cache_folder("zuul") / cache.digest(*REQUIREMENTS, *PACKAGES)
    return cache.ensure(entry, install, lambda folder: "")


def settings(programs):
    own = {name: {"command_socket": HOME / f"state/{name}.socket"} for name in DAEMONS}
    own["scheduler"] |= {"tenant_config": HOME / "tenants.yaml", "state_dir": HOME / "state"}
    own["launcher"] |= {"temp_dir": HOME / "state"}
    own["web"] |= {"listen_address": "127.0.0.1", "port": 9000, "root": "http://127.0.0.1:9000"}
    own["executor"] |= {
        "ansible_root": programs,
        "manage_ansible": False,
        "git_dir": HOME / "state/git",
        "state_dir": HOME / "state",
        # Short, because SSH's control sockets are below it.
        "job_dir": HOME / "jobs",
        "private_key_file": HOME / "ssh-key",
        "trusted_rw_paths": HOME / "logs",
        # Otherwise a busy machine takes no builds.
        "load_multiplier": 1000,
        "min_avail_hdd": 0,
        "min_avail_mem": 0,
    }
    return own | {
        "zookeeper": {
            "hosts": "localhost:2281",
            "session_timeout": 300,
            "tls_ca": HOME / "cert.pem",
            "tls_cert": HOME / "cert.pem",
            "tls_key": HOME / "key.pem",
        },
        "keystore": {"password": "not secret"},
        "database": {"dburi": f"mariadb+pymysql://root@localhost/zuul?unix_socket={STORE.socket}"},
        "auth tests": {
            "driver": "HS256",
            "allow_authz_override": True,
            "client_id": "tests",
            "issuer_id": "tests",
            "realm": "tests",
            "secret": "not secret, since only the lab can reach this Zuul",
        },
        "connection static": {"driver": "static"},
        "connection git": {
            "driver": "git",
            "baseurl": f"file://{HOME}/git",
            "canonical_hostname": "opendev.org",
        },
    }


@dataclass
class Build:
    result: str
    artifacts: dict[str, Path]
    log: str
    attempts: int


class Zuul:
    def __init__(self, lab):
        self.lab, self.folder = lab, lab.directory / HOME.name
        self.projects, self.processes = [], {}
        self.programs = installed()

    def git(self, project, *arguments):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.org"]
        argv = ["git", "-C", self.folder / "git" / project, *identity, *arguments]
        return subprocess.check_output(argv, text=True, timeout=60).strip()

    def add_project(self, name, files, branches=()):
        """The last commit of its master, which `build` builds, changes only setup.cfg."""
        self.projects.append(name)
        folder = self.folder / "git" / name
        folder.mkdir(parents=True)
        self.git(name, "init", "--quiet", "--initial-branch=master")
        for changed in ({**files, "setup.cfg": ""}, {"setup.cfg": f"# {name}"}):
            for path, text in changed.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(text)
            self.git(name, "add", "--all")
            self.git(name, "commit", "--quiet", "--no-gpg-sign", "--message=Change")
        for branch in branches:
            self.git(name, "branch", branch, "master^")

    def start(self):
        others = [name for name in self.projects if name != CONFIG_PROJECT]
        source = {"git": {"config-projects": [CONFIG_PROJECT], "untrusted-projects": others}}
        tenant = {"name": "gate", "use-nodepool": False, "source": source}
        (self.folder / "tenants.yaml").write_text(yaml.safe_dump([{"tenant": tenant}]))
        (self.folder / "zoo.cfg").write_text(ZOOKEEPER)
        (self.folder / "zuul.conf").write_text(render(settings(self.programs)))
        self._run("sh", "-ec", SET_UP, "sh", self.programs / "root")
        self._start(
            "zookeeper",
            *("/usr/lib/jvm/default-java/bin/java", "-Xmx512m", "-XX:TieredStopAtLevel=1"),
            *("-cp", ":".join(f"/usr/share/java/{name}.jar" for name in JARS)),
            *("org.apache.zookeeper.server.ZooKeeperServerMain", HOME / "zoo.cfg"),
        )
        # With -e, builds get the lab's environment, which has Tempest's password.
        ssh = ("dropbear", "-FEes", "-r", HOME / "host-key", "-p", "127.0.0.2:22")
        self._start("node", *ssh, env={"TEMPEST_VENV": sys.prefix})
        for name in DAEMONS:
            self._start(name, *self._command(name), "-f")
        token = ("create-auth-token", "--auth-config=tests", "--tenant=gate", "--user=tests")
        self.token = self._run(*self._command("admin"), *token, "--expires-in=86400").strip()
        self._wait_for("Zuul to load its tenant", self._has_pipelines)

    def stop(self):
        for process in self.processes.values():
            process.kill()
            process.wait(60)

    def ask(self, path, body=None):
        with self.lab.entered():
            answer = requests.request(
                "POST" if body else "GET",
                f"{API}/{path}",
                json=body,
                headers={"Authorization": self.token},
                timeout=120,
            )
        answer.raise_for_status()
        return answer.json()

    def build(self, project, pipeline):
        """Build the project's last commit, in a pipeline that has one job for it."""
        old, new = self.git(project, "rev-parse", "master^", "master").split()
        change = {"pipeline": pipeline, "ref": "refs/heads/master", "oldrev": old, "newrev": new}
        self.ask(f"project/{project}/enqueue", change)
        self._wait_for(f"the build {pipeline}", lambda: self._ended(pipeline))
        attempts = self.ask(f"builds?pipeline={pipeline}")
        assert attempts, self._ended(pipeline)
        last, logs = attempts[0], self.folder / "logs" / attempts[0]["uuid"]
        assert logs.exists(), f"{last}\n{self._logs()}"
        artifacts = {one["name"]: logs / one["url"] for one in last["artifacts"]}
        log = (logs / "job-output.txt").read_text()
        print(log)
        return Build(last["result"], artifacts, log, len(attempts))

    def _ended(self, pipeline):
        return self.ask(f"buildsets?pipeline={pipeline}&complete=true")

    def _has_pipelines(self):
        try:
            return self.ask("status")["pipelines"]
        except requests.RequestException:
            return None

    def _command(self, name):
        return self.programs / f"11/bin/zuul-{name}", "-c", HOME / "zuul.conf"

    def _run(self, *argv):
        done = self.lab.run(*argv)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _start(self, name, *argv, env=None):
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = self.lab.popen(*argv, env=env, stdout=log, stderr=log)

    def _logs(self):
        texts = {name: (self.folder / f"{name}.log").read_text() for name in self.processes}
        return "\n".join(f"The log of {name} ends:\n{text[-3000:]}" for name, text in texts.items())

    def _wait_for(self, what, condition):
        def met():
            ended = [name for name, one in self.processes.items() if one.poll() is not None]
            assert not ended, f"{ended} ended.\n{self._logs()}"
            return condition()

        CLOCK.wait_for(what, met, TIMEOUT, 2)
