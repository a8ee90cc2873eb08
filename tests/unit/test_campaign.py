"""Many servers and one technician: a swap of several nodes outlives its command."""

import json

import pytest
import yaml
from support.command_rack import Killed, old_mac, pretend_rack

from hil.model import Mac
from hil.snapshot import IronicPort
from hil.swap import campaign, journal, run_folder, technician
from mac_update_tempest.cli import status, work_order

ALL = ("n0", "n1", "n2")
DAY = 86400


class Technician:
    """Acts whenever the command waits, through the commands of another terminal."""

    def __init__(self, rack):
        self.rack, self.state = rack, rack.folder / "state"
        self.at_request, self.at_wait = self.fit, self.say_ready
        self.waited_for, self.visited = [], []
        rack.clock.on_sleep = self.look

    def look(self):
        for run in run_folder.run_directories(self.state):
            if technician.pending_request(run) and run_folder.is_running(run):
                self.at_request(journal.Journal.load(run).record.node)
        for one in map(campaign.Campaign.load, campaign.directories(self.state)):
            for entry in one.entries if one.running and not one.stopping else ():
                if entry.turn is campaign.State.WAITING and not one.is_ready(entry):
                    self.at_wait(entry.node)

    def fit(self, node):
        self.visited.append(node)
        self.rack.worlds[node].card = [mac := Mac.random()]
        assert self.rack.run("confirm", node, "--mac", mac) == 0

    def say_ready(self, node):
        self.waited_for.append(node)
        assert self.rack.run("ready") == 0

    def stop(self, node):
        assert self.rack.run("stop") == 0

    def go_home(self, node):
        self.rack.clock.now += 3600


@pytest.fixture
def rack(tmp_path, capfd, monkeypatch):
    yield from pretend_rack(tmp_path, capfd, monkeypatch)


@pytest.fixture
def person(rack, monkeypatch):
    rack.build(3, swapper={"driver": "technician"})
    for module in (status, work_order):
        monkeypatch.setattr(module, "CLOCK", rack.clock)
    return Technician(rack)


def shutdowns(rack):
    return [world.changes.count("shut down") for world in rack.worlds.values()]


def states(rack):
    rack.run("status", "--offline", "--json")
    found, _ = json.JSONDecoder().raw_decode(rack.printed)  # Standard error follows it.
    return [[node["state"] for node in one["nodes"]] for one in found["campaigns"]]


def report(rack):
    record = json.loads((rack.folder / "out/record.json").read_text())
    return record["verdict"], [swap["node"] for swap in record["swaps"]]


def unstarted(rack):
    return json.loads((rack.folder / "out/record.json").read_text())["unstarted"]


def swap(rack, *words):
    return rack.swap(*(words or ALL), "--out", rack.folder / "out")


def first_shift(rack, person):
    """One server is done, and the technician stops there."""
    person.at_wait = person.stop
    assert swap(rack) == 3
    person.at_wait = person.say_ready
    assert shutdowns(rack) == [1, 0, 0]


def die(*_):
    raise Killed


def killed(rack, monkeypatch):
    """Like SIGKILL: nothing is cleaned up, and no other node is started."""
    with monkeypatch.context() as patch:
        patch.setattr("hil.swap.engine._make_safe", die)
        patch.setattr("mac_update_tempest.cli.common.Harness.each", one_by_one)
        with pytest.raises(Killed):
            swap(rack)


def one_by_one(harness, rigs, work, concurrency):
    return [work(harness.runner, rig) for rig in rigs]


def test_each_server_after_the_first_waits_for_the_technicians_word(rack, person):
    seen = []

    def look_and_say_ready(node):
        seen.append((shutdowns(rack), *states(rack)))
        person.say_ready(node)

    person.at_wait = look_and_say_ready
    assert swap(rack) == 0
    assert seen == [
        ([1, 0, 0], ["done", "waiting", "queued"]),
        ([1, 1, 0], ["done", "done", "waiting"]),
    ]
    assert report(rack) == ("pass", list(ALL))


def test_no_server_goes_down_once_the_technician_has_gone_home(rack, person):
    person.at_wait, began = person.go_home, rack.clock.now
    assert swap(rack) == 3
    assert unstarted(rack)["n2"].startswith("no technician was ready")
    assert rack.touched() == ["n0"]
    assert rack.clock.now - began < 1.5 * DAY


def test_the_next_shift_skips_what_is_done_and_reports_on_all(rack, person):
    first_shift(rack, person)
    assert states(rack) == [["done", "queued", "queued"]]
    rack.clock.now += 20 * DAY
    assert swap(rack) == 0
    assert (shutdowns(rack), person.waited_for) == ([1, 1, 1], ["n1", "n2"])
    assert report(rack) == ("pass", list(ALL))


def test_the_rest_may_be_named_in_another_order(rack, person):
    first_shift(rack, person)
    assert swap(rack, "n2", "n1") == 0
    assert person.visited == ["n0", "n2", "n1"]
    assert report(rack) == ("pass", list(ALL))


def test_a_word_may_come_early_but_only_with_a_name(rack, person):
    def fit_and_say_ready(node):
        if node == "n0":
            assert rack.run("ready") == 2
            assert "'mac-update ready n1'" in rack.printed
            assert rack.run("ready", "n0") == rack.run("ready", "n9") == 2
            assert rack.run("ready", "n1") == 0
        person.fit(node)

    person.at_request = fit_and_say_ready
    assert swap(rack) == 0
    assert person.waited_for == ["n2"]


def test_stop_finishes_this_server_and_no_word_outlives_the_command(rack, person):
    def stop_here(node):
        assert rack.run("ready", "n1") == rack.run("stop") == 0
        person.fit(node)

    person.at_request = stop_here
    assert swap(rack) == 3
    assert (shutdowns(rack), *states(rack)) == ([1, 0, 0], ["done", "queued", "queued"])
    assert rack.run("ready", "n1") == rack.run("stop") == 2
    person.at_request = person.fit
    assert swap(rack) == 0
    assert person.waited_for == ["n1", "n2"]


def test_after_a_kill_the_same_command_waits_on_for_the_technician(rack, person, monkeypatch):
    person.at_request = lambda node: die() if node == "n1" else person.fit(node)
    killed(rack, monkeypatch)
    assert states(rack) == [["done", "held", "queued"]]
    person.at_request = person.fit
    assert swap(rack) == 0
    assert shutdowns(rack) == [1, 1, 1]
    assert report(rack) == ("pass", list(ALL))


def test_a_held_node_halts_the_campaign_until_it_is_resumed(rack, person):
    rack.worlds["n1"].after_write = lambda: rack.worlds["n1"].unplugged.update(
        [0] if "n1" in person.visited else []
    )
    assert swap(rack) == swap(rack) == 1
    assert unstarted(rack) == {"n2": "n1 is held"}
    rack.worlds["n1"].after_write, rack.worlds["n1"].unplugged = lambda: None, set()
    assert rack.run("resume", "n1") == 0
    assert swap(rack) == 0
    assert person.visited == list(ALL)
    assert report(rack) == ("pass", list(ALL))


def test_a_refused_node_is_tried_again_and_passes_on_no_word(rack, person):
    rack.worlds["n0"].edit_node(protected=True)
    assert swap(rack) == 1
    assert (person.waited_for, *states(rack)) == (["n1", "n2"], ["not swapped", "done", "done"])
    rack.worlds["n0"].edit_node(protected=False)
    assert swap(rack) == 0
    assert shutdowns(rack) == [1, 1, 1]


def test_an_earlier_failure_stays_in_the_verdict(rack, person):
    person.at_wait = person.stop
    assert swap(rack, *ALL, "--strict") == 1
    person.at_wait = person.say_ready
    assert swap(rack) == 1
    assert (shutdowns(rack), report(rack)) == ([1, 1, 1], ("fail", list(ALL)))


def test_a_lenient_pass_does_not_become_a_strict_one(rack, person):
    first_shift(rack, person)
    assert swap(rack, *ALL, "--strict") == 2
    assert shutdowns(rack) == [1, 0, 0]


@pytest.mark.parametrize(("later", "exit_status"), [(60, 0), (30 * DAY, 3)])
def test_a_finished_campaign_shuts_nothing_down_until_it_is_forgotten(
    rack, person, later, exit_status
):
    assert swap(rack) == 0
    rack.clock.now += later
    assert swap(rack) == exit_status
    assert shutdowns(rack) == [1, 1, 1]
    command = rack.printed.rpartition("To start anew, run 'mac-update ")[2].partition("'")[0]
    assert rack.run(*command.split()) == 0
    assert swap(rack) == 0
    assert shutdowns(rack) == [2, 2, 2]


def test_a_second_dead_card_is_replaced(rack, person):
    first_shift(rack, person)
    assert swap(rack, "n0") == swap(rack) == 0
    assert shutdowns(rack) == [2, 1, 1]
    rack.clock.now += 30 * DAY
    assert states(rack) == []
    person.waited_for.clear()
    assert swap(rack, "n1", "n2") == 0
    assert (shutdowns(rack), person.waited_for) == ([2, 2, 2], ["n1", "n2"])


def test_a_node_that_was_swapped_alone_meanwhile_is_done(rack, person):
    first_shift(rack, person)
    assert swap(rack, "n2") == swap(rack) == 0
    assert (shutdowns(rack), report(rack)) == ([1, 1, 1], ("pass", list(ALL)))


def test_a_card_that_has_lost_its_first_port_is_done(rack, person):
    data, world, unused = yaml.safe_load(rack.file.read_text()), rack.worlds["n0"], Mac.random()
    ports = {"unused": unused, "nic0": old_mac(0)}
    data["nodes"][0]["nics"] = [
        {"name": n, "mac": str(mac), "slot": "1"} for n, mac in ports.items()
    ]
    rack.file.write_text(yaml.safe_dump(data))
    world.nics.append(IronicPort("unused-port", unused))
    world.card.append(unused)

    def fit_one_port(node):
        world.card, person.at_request = [mac := Mac.random()], person.fit
        assert rack.run("confirm", "--mac", "none", mac) == 0

    person.at_request = fit_one_port
    assert swap(rack) == swap(rack) == 0
    assert "unused" not in rack.file.read_text()
    assert shutdowns(rack) == [1, 1, 1]


def test_a_pass_does_not_count_for_another_server_of_the_same_name(rack, person):
    first_shift(rack, person)
    world, other = rack.worlds["n0"], Mac.random()
    rack.file.write_text(rack.file.read_text().replace(world.card[0], other))
    assert swap(rack) == 1
    assert states(rack) == [["not swapped", "done", "done"]]


def test_a_second_command_on_the_same_nodes_is_refused(rack, person):
    def run_it_twice(node):
        assert rack.swap(*ALL) == 1
        assert "another command is working through these nodes" in rack.printed
        assert rack.run("stop", "--forget") == 2
        person.say_ready(node)

    person.at_wait = run_it_twice
    assert swap(rack) == 0
    assert shutdowns(rack) == [1, 1, 1]


def test_as_many_go_down_at_first_as_there_are_technicians(rack, person, monkeypatch):
    monkeypatch.setattr("mac_update_tempest.cli.common.Harness.each", one_by_one)
    assert swap(rack, *ALL, "--concurrency=2") == 0
    assert person.waited_for == ["n2"]


@pytest.mark.parametrize(("scenario", "each"), [("nic-replacement", 1), ("round-trip", 2)])
def test_software_needs_no_word_and_swaps_every_time(rack, scenario, each):
    rack.build(3)
    for night in (1, 2):
        assert swap(rack, *ALL, "--scenario", scenario) == 0
        assert shutdowns(rack) == [night * each] * 3
    assert campaign.directories(rack.folder / "state") == []


@pytest.mark.parametrize(
    ("later", "flags", "expected"),
    [(60, [], [1, 1, 1]), (DAY, [], [2, 2, 1]), (60, ["--scenario=failed-nic"], [2, 2, 1])],
)
def test_software_goes_on_only_the_same_day_and_on_the_same_terms(rack, later, flags, expected):
    *_, last = rack.build(3)
    last.edit_node(protected=True)
    assert swap(rack) == 1
    last.edit_node(protected=False)
    rack.clock.now += later
    assert swap(rack, *ALL, *flags) == 0
    assert shutdowns(rack) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"version": 2}', "needs a newer mac-update"),
        ('{"version": 1}', "is damaged"),
        ("[]", "is damaged"),
        ("", "is damaged"),
    ],
)
def test_a_campaign_that_cannot_be_read_shuts_nothing_down(rack, person, content, said):
    first_shift(rack, person)
    [directory] = campaign.directories(rack.folder / "state")
    (directory / campaign.CAMPAIGN_FILE).write_text(content)
    for command, exit_status in ((["swap", rack.file, *ALL], 2), (["status", "--offline"], 3)):
        assert rack.run(*command) == exit_status
        assert said in rack.printed
    assert shutdowns(rack) == [1, 0, 0]
    assert rack.run("stop", directory.name, "--forget") == 0
    assert swap(rack, "n1", "n2") == 0


def test_a_campaign_of_version_1_opens(tmp_path):
    entry = {"node": "n0", "nic": "nic0", "mac": old_mac(0), "by_hand": True}
    stored = {
        "version": 1,
        "inventory": "/etc/rack.yaml",
        "began": 1.5,
        "earlier_runs": ["a"],
        "command": "mac-update swap",
        "entries": [entry | {"turn": "waiting", "failure": None}],
    }
    (tmp_path / campaign.CAMPAIGN_FILE).write_text(json.dumps(stored))
    campaign.Campaign.load(tmp_path).save()
    assert json.loads((tmp_path / campaign.CAMPAIGN_FILE).read_text()) == stored


def test_the_work_order_has_what_a_technician_needs_and_changes_nothing(rack, person):
    first_shift(rack, person)
    data = yaml.safe_load(rack.file.read_text())
    data["nodes"][1] |= {"rack": "R4", "unit": "17"}
    link = {"switch_id": "02:00:00:00:00:01", "switch_info": "tor-4", "port_id": "Eth1/7"}
    data["nodes"][1]["nics"] = [{"name": "data", "mac": str(old_mac(1)), "slot": "2", "link": link}]
    rack.file.write_text(yaml.safe_dump(data))
    rack.worlds["n2"].edit_node(protected=True)
    assert rack.run("plan", rack.file, *ALL, "--work-order") == 1
    for words in (
        "1. n1\n   rack R4, unit 17, serial ________, slot 2\n",
        f"data: old MAC {old_mac(1)}, switch port Eth1/7 on tor-4\n         new MAC ____:",
        "mac-update ready n1\n",
        "mac-update confirm n1 --mac NEW-MAC\n",
        "Leave these alone:\n  n0 is done.\n  n2 would be refused: ",
    ):
        assert words in rack.printed
    assert rack.touched() == ["n0"]


def test_the_work_order_for_a_mainboard_asks_for_its_serial(rack, person):
    assert rack.run("plan", rack.file, "n0", "--work-order", "--mainboard") == 0
    assert "mac-update confirm n0 --mac NEW-MAC --serial NEW-SERIAL\n" in rack.printed
