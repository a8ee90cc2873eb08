"""Search histories of a swap in which others act, for one that breaks an invariant.

support/events.py has the actors, and history.py the invariants. `tox -e search` is the long run.
"""

import os
import tempfile
from pathlib import Path

import hypothesis
import pytest
from hypothesis import stateful
from hypothesis import strategies as st
from support.events import EVENTS
from support.fake_cloud import FakeCloud
from support.history import History, Setting

from hil.swap import _claimed
from hil.swap.claims import Claims

HISTORIES = int(os.environ.get("MAC_UPDATE_HISTORIES", "150"))
SEED = int(os.environ.get("MAC_UPDATE_SEED", "0"))

settings = st.builds(
    Setting,
    ports=st.sampled_from([1, 2]),
    swapper=st.sampled_from(["software", "technician", "standby", "adopt", "idle"]),
    nova=st.sampled_from(["lock-forbidden", "lockable", "none", "locked"]),
    swap_back=st.booleans(),
    pinned=st.booleans(),
    in_maintenance=st.booleans(),
    fixed_cloud=st.booleans(),
)
events = st.sampled_from(EVENTS)
# A plain swap has about 35 moments and 60 effects, and a round trip half as many again.
plans = st.dictionaries(st.sampled_from(range(50)), events, max_size=4)
kills = st.none() | st.sampled_from(range(2, 100))


class Swaps(stateful.RuleBasedStateMachine):
    history = None
    finished = 0

    @stateful.initialize(setting=settings, plan=plans, kill_at=kills)
    def start(self, setting, plan, kill_at):
        self.history = History(setting, Path(tempfile.mkdtemp()))
        self.history.command("start", plan, kill_at)

    @stateful.rule(remedy=st.sampled_from(["resume", "recover"]), plan=plans, kill_at=kills)
    def take_it_up(self, remedy, plan, kill_at):
        if self.history.is_open:
            self.history.command(remedy, plan, kill_at)

    @stateful.rule(event=events | st.just("give_back"))
    def meanwhile(self, event):
        if self.history.is_open:
            self.history.happen(event)

    @stateful.invariant()
    def nothing_is_broken(self):
        self.history.check()

    def teardown(self):
        if not self.history:
            return
        try:
            if not self.history.broken:
                self.history.find_the_way_out()
                self.history.check()
                Swaps.finished += 1
        finally:
            self.history.close()


def search(histories, **more):
    chosen = hypothesis.settings(
        max_examples=histories,
        stateful_step_count=6,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        **more,
    )
    Swaps.finished = 0
    stateful.run_state_machine_as_test(hypothesis.seed(SEED)(Swaps), settings=chosen)


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.mark.timeout(0)
def test_no_history_breaks_an_invariant():
    search(HISTORIES)
    print(f"{Swaps.finished} histories, from the seed {SEED}")
    assert Swaps.finished >= HISTORIES


def assert_found(invariant):
    with pytest.raises(AssertionError, match=invariant):
        search(5000, phases=[hypothesis.Phase.generate])
    print(f"found after {Swaps.finished} histories")


def quick_or_slow(claims):
    return [pytest.param(one, marks=[pytest.mark.slow] * (one != "binding")) for one in claims]


@pytest.mark.parametrize("claim", quick_or_slow(_claimed.CLAIMS))
def test_the_search_misses_no_claim_on_the_cloud(monkeypatch, claim):
    monkeypatch.delitem(_claimed.CLAIMS, claim)
    assert_found(f"the {claim} was taken|change was lost: reason")


@pytest.mark.slow
@pytest.mark.parametrize("claim", ["lock", "bmc"])
def test_the_search_misses_no_other_claim(monkeypatch, claim):
    monkeypatch.setattr(Claims, f"_require_{claim}", lambda claims: None)
    assert_found(f"the {claim} was taken")


@pytest.mark.slow
def test_the_search_sees_a_write_without_a_revision_number(monkeypatch):
    update = FakeCloud.update_port
    monkeypatch.setattr(FakeCloud, "update_port", lambda *args: update(*args[:3]))
    assert_found("change was lost|the binding was taken")


@pytest.mark.slow
def test_the_search_sees_power_under_a_technicians_hands(monkeypatch):
    for module in ("claims", "steps.swap_nic"):
        monkeypatch.setattr(f"hil.swap.{module}.technician", ForgetfulOfRequests())
    monkeypatch.setattr("hil.drivers.technician.TechnicianSwapper.revert", lambda *args: None)
    assert_found("while a request is open")


class ForgetfulOfRequests:
    def pending_request(self, directory):
        return None

    was_asked = pending_request
