"""Which resources `mac-update cleanup` takes for a test run's, and which runs for ended."""

import os
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mac_update_tempest.cleanup import ledger
from mac_update_tempest.cleanup.ledger import Entry
from mac_update_tempest.cleanup.ownership import Kind, Resource, State, sort_out

RUN, OTHER_RUN = "0123456789", "abcdefabcd"
ENDED = {RUN: Entry(False, frozenset({"account"}))}


@pytest.mark.parametrize(
    ("name", "run"),
    [
        (f"tempest-mac-update-run-{RUN}-floating-ip-12345", RUN),
        (f"mac-update-run-{RUN}-port-1", RUN),
        (f"tempest-mac-update-run-{RUN}-port-12345 (copy)", None),
        (f"tempest-mac-update-run-{RUN}-port-12345\n", None),
        (f"notes on mac-update-run-{RUN}", None),
        ("tempest-mac-update-network-12345", None),
        (None, None),
    ],
)
def test_only_a_whole_stamp_counts(name, run):
    assert ledger.run_of(name) == run


def test_a_run_is_going_on_for_as_long_as_it_holds_its_ledger(tmp_path):
    book = ledger.Ledger(tmp_path, RUN)
    book.note_account("project", "user")
    book.note_account(None, "system")
    assert ledger.read_all(tmp_path) == {RUN: Entry(running=True)}

    book.close()
    with (tmp_path / ledger.FOLDER / RUN).open("a") as file:
        file.write('{"project": "cut o')

    assert ledger.read_all(tmp_path) == {RUN: Entry(False, {"project"}, {"user", "system"})}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]\n",
        "\xff\n",
        '{"version": 1, "host": "another-machine"}\n',
        f'{{"version": 2, "host": "{socket.gethostname()}"}}\n',
    ],
)
def test_a_damaged_or_foreign_ledger_does_not_say_that_its_run_has_ended(tmp_path, text):
    (tmp_path / ledger.FOLDER).mkdir()
    (tmp_path / ledger.FOLDER / RUN).write_text(text, "latin-1")
    assert ledger.read_all(tmp_path) == {}


def test_old_ledgers_are_forgotten_unless_their_run_goes_on(tmp_path):
    ledger.Ledger(tmp_path, RUN).close()
    running = ledger.Ledger(tmp_path, OTHER_RUN)
    for path in (tmp_path / ledger.FOLDER).iterdir():
        os.utime(path, (0, 0))

    ledger.Ledger(tmp_path, "ffffffffff").close()

    assert set(ledger.read_all(tmp_path)) == {OTHER_RUN, "ffffffffff"}
    running.close()


def test_a_run_has_what_it_stamped_and_what_is_in_its_own_projects_in_the_order_of_removal():
    resources = [
        Resource(Kind.PROJECT, "dynamic", stamp=RUN),
        Resource(Kind.SECURITY_GROUP, "default", project="dynamic"),
        Resource(Kind.NETWORK, "net", stamp=RUN, project="account"),
        Resource(Kind.PORT, "unnamed", project="account", network="net"),
        Resource(Kind.PROJECT, "account"),
        Resource(Kind.SECURITY_GROUP, "the account's own", project="account"),
        Resource(Kind.NETWORK, "a tenant's copy of the name", stamp=RUN, project="tenant"),
    ]

    (found,) = sort_out(resources, ENDED)

    assert [one.id for one in found.resources] == ["unnamed", "net", "default", "dynamic"]
    assert (found.state, found.ties) == (State.ENDED, [])


@pytest.mark.parametrize(
    "resources",
    [
        [Resource(Kind.PORT, "theirs", project="tenant", network="net", uses={"net"})],
        [
            Resource(Kind.NODE, "ours", stamp=RUN, serves={"theirs"}),
            Resource(Kind.PORT, "theirs", project="tenant"),
        ],
    ],
)
def test_what_others_depend_on_is_tied(resources):
    network = Resource(Kind.NETWORK, "net", stamp=RUN, project="account")
    (found,) = sort_out([network, *resources], ENDED)
    assert [tie.partition(" uses")[0] for tie in found.ties] == ["port theirs"]


def test_a_run_without_a_ledger_has_ended_only_if_the_user_says_so():
    resources = [Resource(Kind.USER, "user", stamp=RUN)]
    assert sort_out(resources, {})[0].state is State.UNKNOWN
    assert sort_out(resources, {}, [RUN])[0].state is State.ENDED
    assert sort_out(resources, {RUN: Entry(running=True)}, [RUN])[0].state is State.RUNNING


IDS = st.sampled_from([None, *"012345"])
STAMPS = st.sampled_from([None, RUN, OTHER_RUN])
SHAPES = st.tuples(st.sampled_from([Kind.PROJECT, Kind.NETWORK, Kind.PORT]), STAMPS, IDS, IDS)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(SHAPES, max_size=6))
def test_nothing_is_a_runs_without_its_stamp_on_it_or_on_its_project_or_network(shapes):
    cloud = {
        str(n): Resource(kind, str(n), "", stamp, project, network)
        for n, (kind, stamp, project, network) in enumerate(shapes)
    }
    owned = [(one, run.run) for run in sort_out([*cloud.values()], ENDED) for one in run.resources]

    assert len({one.id for one, _ in owned}) == len(owned)
    for one, run in owned:
        holders = [cloud.get(name) for name in (one.id, one.project, one.network)]
        assert run in [holder.stamp for holder in holders if holder]
