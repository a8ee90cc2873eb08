"""MariaDB, started from a snapshot. Making the schemas is most of a cold start."""

import secrets
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from hil.clock import CLOCK
from hil.errors import HilError
from hil.lab import cache
from hil.lab.context import ADMIN_PASSWORD, Context, Given
from hil.lab.definition import READY_TIMEOUT, Service, Store, accepts
from hil.lab.logs import log_tail
from hil.lab.paths import LAB

TOOLS = {
    "mariadbd": "mariadb-server-core",
    "mariadb-install-db": "mariadb-server-core",
    "mariadb": "mariadb-client-core",
}
# The data is thrown away, so nothing is synced; small files make the snapshot quick to copy.
TUNING = (
    "--innodb-log-file-size=8M --innodb-buffer-pool-size=64M --innodb-file-per-table=0 "
    "--innodb-flush-log-at-trx-commit=0 --innodb-flush-method=nosync --innodb-doublewrite=0 "
    "--innodb-use-native-aio=0 --debug-no-sync --key-buffer-size=1M "
    "--aria-pagecache-buffer-size=4M"
)
# Where each service that --source can replace keeps its migrations.
MIGRATIONS = {
    "neutron": "neutron/db/migration",
    "ironic": "ironic/db/sqlalchemy",
    "nova": "nova/db/*/migrations",
}


def database_service(store: Store, after: tuple[str, ...] = ()) -> Service:
    """The service that runs a store's server on a copy of its snapshot."""
    return Service(
        f"mariadb-{store.name}",
        _server(store),
        after=after,
        prepare=(partial(_restore, store),),
        ready=accepts(store.socket),
        gives=(ADMIN_PASSWORD,) if "keystone" in store.databases else (),
    )


def _data(store: Store) -> Path:
    return LAB / f"mariadb-{store.name}"


def _options(store: Store) -> str:
    # A server that starts deletes the temporary tables that it finds, another server's too.
    return f"--no-defaults --datadir={_data(store)} --tmpdir={_data(store)} {TUNING}"


def _server(store: Store) -> str:
    return (
        f"mariadbd {_options(store)} --user=root "
        f"--socket={store.socket} --skip-networking --skip-grant-tables --max-connections=500"
    )


def _restore(store: Store, context: Context) -> Given:
    entry = cache.cache_folder("snapshots") / f"{store.name}-{_key(store, context)}"
    cache.ensure(entry, partial(_build, store, context), _describe)
    shutil.copytree(entry / "data", _data(store))
    password = (entry / "password").read_text()
    return {ADMIN_PASSWORD: password} if "keystone" in store.databases else {}


def _key(store: Store, context: Context) -> str:
    server = Path(shutil.which("mariadbd") or "").stat()
    installed = next(context.venvs[store.venv].glob("lib/*/site-packages"))
    # A checkout that leaves the schema alone shares the release's snapshot.
    migrations = [
        text
        for service, checkout in sorted(context.options.sources.items())
        if service in store.databases
        and (text := _schema_code(Path(checkout), service)) != _schema_code(installed, service)
    ]
    return cache.digest(
        context.venvs[store.venv].name,
        repr(store),
        TUNING,
        f"{server.st_size} {server.st_mtime}",
        *migrations,
    )


def _schema_code(root: Path, service: str) -> str:
    files = sorted(root.glob(f"{MIGRATIONS[service]}/**/*.py"))
    return "".join(path.read_text(errors="replace") for path in files)


def _describe(entry: Path) -> str:
    files = sorted(path for path in entry.rglob("*") if path.is_file() and path.name != cache.SEAL)
    return str([(str(path.relative_to(entry)), path.stat().st_size) for path in files])


def _build(store: Store, context: Context, entry: Path) -> None:
    context.progress(f"making the databases of {', '.join(store.databases)} (once)")
    context.run(f"mariadb-install-db {_options(store)} --skip-test-db")
    password = secrets.token_hex(16)
    context.write(entry / "password", password)
    name = f"mariadb-{store.name}"
    with (LAB / f"log/{name}.log").open("ab") as log:
        server = subprocess.Popen(shlex.split(_server(store)), stdout=log, stderr=log)

    def ready() -> object:
        if server.poll() is not None:
            raise HilError(f"{name} did not start. Its log ends:\n{log_tail(name)}")
        return accepts(store.socket)(context)

    def migrate(commands: tuple[str, ...]) -> None:
        for command in commands:
            context.run(command, store.venv, OS_BOOTSTRAP_PASSWORD=password)

    CLOCK.wait_for(f"{name} to be ready", ready, READY_TIMEOUT)
    create = "".join(f"create database {database} charset utf8;" for database in store.databases)
    context.run(f"mariadb --no-defaults --socket={store.socket} --execute='{create}'")
    with ThreadPoolExecutor() as pool:
        list(pool.map(migrate, store.migrations))
    server.terminate()
    if server.wait(READY_TIMEOUT):
        raise HilError(f"{name} did not shut down cleanly. Its log ends:\n{log_tail(name)}")
    shutil.move(_data(store), entry / "data")
