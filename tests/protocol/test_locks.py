"""Node locks on real files, a real Redis and a real etcd, between real processes."""

import contextlib
import gc
import itertools
import select
import socket
import subprocess
import sys

import pytest
from redis import Redis

from hil.clock import CLOCK
from hil.errors import HilError, Refused
from hil.model import Inventory
from hil.secret import Secret
from hil.swap.locks import Locks

PASSWORD = "planted:p@ss-4417"
PRELUDE = """
import os, pathlib, sys, time
from hil.errors import Refused
from hil.model import Inventory
from hil.secret import Secret
from hil.swap import locks as module
module.LOCK_LIFETIME = 3
url, state = sys.argv[1] or None, pathlib.Path(sys.argv[2])
password = Secret(env="LOCK_PASSWORD") if sys.argv[1].startswith("redis") else None
locks = module.Locks(Inventory((), url, password), state)
"""
CONTENDER = """
run, held = str(os.getpid()), 0
(state / f"ready-{run}").touch()
deadline = time.monotonic() + 120
while held < 15 and time.monotonic() < deadline:
    if len(list(state.glob("ready-*"))) < 2:
        time.sleep(0.01)
        continue
    try:
        with locks.hold("node", run):
            start = time.monotonic()
            locks.reserve("node", run)
            locks.release(run)
            print(start, time.monotonic(), run)
            held += 1
    except Refused:
        print("refused", file=sys.stderr)
"""
HOLDER = """
with locks.hold("node", "other"):
    print("held", flush=True)
    sys.stdin.read()
"""
VICTIM = """
with locks.hold("node", "dead-run"):
    locks.reserve("node", "dead-run")
    os.kill(os.getpid(), 9)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(argv, port):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            CLOCK.wait_for(argv[0], lambda: listening(port), 60, 0.05)
            yield
        finally:
            server.kill()


@pytest.fixture
def redis(tmp_path, monkeypatch):
    port, config = free_port(), tmp_path / "redis.conf"
    config.write_text(f'bind 127.0.0.1\nport {port}\ndir {tmp_path}\nrequirepass "{PASSWORD}"\n')
    monkeypatch.setenv("LOCK_PASSWORD", PASSWORD)
    with serving(["redis-server", config], port):
        yield Inventory((), f"redis://127.0.0.1:{port}", Secret(env="LOCK_PASSWORD"))


@pytest.fixture
def etcd(tmp_path):
    port = free_port()
    client, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    argv = [
        "etcd",
        f"--data-dir={tmp_path}/etcd",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    with serving(argv, port):
        yield Inventory((), f"etcd3+{client}")


@pytest.fixture
def files():
    return Inventory(())


@pytest.fixture(params=["files", "redis", "etcd"])
def inventory(request):
    return request.getfixturevalue(request.param)


def runner(script, inventory, state):
    argv = [sys.executable, "-c", PRELUDE + script, inventory.lock_url or "", state]
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def test_two_runners_never_hold_one_node_at_once(inventory, tmp_path):
    runners = [runner(CONTENDER, inventory, tmp_path) for _ in range(2)]
    try:
        outputs = [one.communicate(timeout=150) for one in runners]
    finally:
        for one in runners:
            one.kill()
    holds = sorted([*map(float, line.split())] for out, _ in outputs for line in out.splitlines())
    assert len(holds) == 30, outputs
    assert any("refused" in errors for _, errors in outputs), "the runners never met"
    assert all(first[1] <= second[0] for first, second in itertools.pairwise(holds))


def test_what_a_refusal_leaves_behind_does_not_unlock_the_node_later(files, tmp_path):
    holder = runner(HOLDER, files, tmp_path)
    assert select.select([holder.stdout], [], [], 60)[0]
    with contextlib.closing(Locks(files, tmp_path)) as locks:
        with pytest.raises(Refused, match="locked by") as refusal, locks.hold("node", "ours"):
            pass
        assert holder.communicate(timeout=60) == ("held\n", "")

        with locks.hold("node", "ours"):
            del refusal
            gc.collect()
            output, errors = runner(HOLDER, files, tmp_path).communicate(timeout=60)

    assert (output, "it is locked by" in errors) == ("", True)


def test_a_dead_owners_node_needs_recovery_and_is_not_free(inventory, tmp_path):
    victim = runner(VICTIM, inventory, tmp_path)
    assert victim.communicate(timeout=60) == ("", "")
    with contextlib.closing(Locks(inventory, tmp_path)) as locks:
        with locks.hold("node", "dead-run", resuming=True):
            pass  # The dead process's own lock has gone by now.
        with (
            pytest.raises(Refused, match="mac-update recover dead-run"),
            locks.hold("node", "next"),
        ):
            pass
        locks.release("dead-run")
        with locks.hold("node", "next"):
            assert not locks.reservations()


def test_a_password_that_would_split_the_url_is_refused_unseen(redis, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCK_PASSWORD", "planted/4417")
    with pytest.raises(HilError, match="lock_password cannot hold") as caught:
        Locks(redis, tmp_path)
    assert "planted" not in str(caught.value)


@pytest.mark.slow  # Tooz and the Redis client both retry, for a minute in all.
def test_a_wrong_password_is_an_error_that_does_not_show_it(redis, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCK_PASSWORD", "wrong-planted")
    with pytest.raises(HilError, match="the locks at redis://127") as caught:
        Locks(redis, tmp_path)
    assert "planted" not in str(caught.value)


def test_a_lock_that_has_lapsed_is_taken_again(redis, tmp_path):
    port = redis.lock_url.rpartition(":")[2]
    ours, theirs = Locks(redis, tmp_path), Locks(redis, tmp_path)
    with contextlib.closing(ours), contextlib.closing(theirs), ours.hold("node", "run"):
        ours.reserve("node", "run")
        server = Redis("127.0.0.1", int(port), password=PASSWORD)
        assert server.delete(*server.keys("*_lock")) == 1
        assert ours.still_holds("node", "run")
        with pytest.raises(Refused, match="locked by run"), theirs.hold("node", "other"):
            pass
        theirs.release("run")
        assert not ours.still_holds("node", "run")
