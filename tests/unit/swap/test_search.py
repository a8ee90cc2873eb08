"""Search histories of a swap in which others act, for one that breaks an invariant.

support/events.py has the actors, and history.py the invariants. `tox -e search` is the long run.
"""

import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import hypothesis
import pytest
from hypothesis import stateful
from hypothesis import strategies as st
from support.events import EVENTS, WRONG_ANSWERS
from support.fake_cloud import FakeCloud
from support.history import History, Setting

from hil.record import Outcome
from hil.swap import claims, judging, mark, technician, witnesses
from hil.swap.stopping import NotWorking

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
    network=st.sampled_from(["filters", "flat", "static"]),
    login=st.sampled_from([True, True, False]),
    bmc_lists_macs=st.booleans(),
    loses_names=st.booleans(),
    through_ironic=st.sampled_from([False, False, True]),
    first_answer=st.sampled_from(["right", *WRONG_ANSWERS]),
)
events = st.sampled_from(EVENTS)
# A plain swap has about 35 moments and 60 effects, and a round trip half as many again.
plans = st.dictionaries(st.sampled_from(range(50)), events, max_size=4)
kills = st.none() | st.sampled_from(range(2, 100))


class Swaps(stateful.RuleBasedStateMachine):
    history = None
    finished = 0

    @stateful.initialize(setting=settings, plan=plans, kill_at=kills, two_nodes=st.booleans())
    def start(self, setting, plan, kill_at, two_nodes):
        self.history = History(setting, Path(tempfile.mkdtemp()))
        if two_nodes and setting.swapper == "technician" and setting.first_answer == "right":
            self.history.swap_the_neighbour()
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


def assert_found(invariant, ignoring="$^"):
    """`ignoring` names invariants that the same fault breaks too, and may break first."""
    require = History.require

    def require_the_others(history, holds, said):
        require(history, holds or re.search(ignoring, said or ""), said)

    with (
        mock.patch.object(History, "require", require_the_others),
        pytest.raises(AssertionError, match=invariant),
    ):
        search(5000, phases=[hypothesis.Phase.generate])
    print(f"found after {Swaps.finished} histories")


def quick_or_slow(names):
    return [pytest.param(one, marks=() if one == "binding" else pytest.mark.slow) for one in names]


@pytest.mark.parametrize("claim", quick_or_slow(claims.CLAIMS))
def test_the_search_misses_no_claim_on_the_cloud(monkeypatch, claim):
    monkeypatch.delitem(claims.CLAIMS, claim)
    assert_found(f"the {claim} was taken|change was lost: reason")


@pytest.mark.slow
@pytest.mark.parametrize("claim", ["lock", "bmc"])
def test_the_search_misses_no_other_claim(monkeypatch, claim):
    monkeypatch.setattr(claims.Claims, f"require_{claim}", lambda claims: None)
    assert_found(f"the {claim} was taken")


@pytest.mark.slow
def test_the_search_sees_a_write_without_a_revision_number(monkeypatch):
    update = FakeCloud.update_port
    monkeypatch.setattr(FakeCloud, "update_port", lambda *args: update(*args[:3]))
    assert_found("change was lost|the binding was taken")


@pytest.mark.slow
def test_the_search_sees_power_under_a_technicians_hands(monkeypatch):
    monkeypatch.setattr("hil.swap.engine._can_go_back", lambda run: True)
    monkeypatch.setattr("hil.swap.writes.technician", ForgetfulOfRequests())
    monkeypatch.setattr("hil.swap.steps.card._send_technician", leave_it_to_them)
    monkeypatch.setattr("hil.swap.steps.card._await_technician", lambda run: None)
    assert_found("while a request is open")


def leave_it_to_them(run, put_back=False):
    technician.open_request(run.journal.directory, "Change the card.")


class ForgetfulOfRequests:
    def pending_request(self, directory):
        return None


@pytest.mark.slow
def test_the_search_sees_a_second_user_who_ignores_the_marks(monkeypatch):
    monkeypatch.setattr(mark, "require_unmarked", lambda node, but_for=None: None)
    monkeypatch.delitem(claims.CLAIMS, "maintenance")
    assert_found("a second user wrote", ignoring="maintenance was taken|lost: reason")


@pytest.mark.slow
def test_the_search_sees_a_run_that_believes_what_it_is_told(monkeypatch):
    monkeypatch.setattr(witnesses, "contradiction", lambda *args: None)
    assert_found("the MAC that is on each cable", ignoring="neither recover nor resume")


def test_the_search_sees_a_roll_back_for_a_failed_check(monkeypatch):
    require_working = judging.require_working

    def require_every_check(run):
        if run.has_new_card and any(one.outcome is Outcome.FAIL for one in run.record.checks):
            raise NotWorking("a check has failed")
        require_working(run)

    monkeypatch.setattr(judging, "require_working", require_every_check)
    assert_found("a working server was shut down", ignoring="neither recover nor resume")
