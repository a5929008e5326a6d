"""What is stored saves launches, and never changes an answer."""

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from sweeper.config.schema import KEYS
from tests.conftest import REAL_CUPTIS
from tests.rule.project import BASE, CHOICES, FILES, KEYS_OF_WALK
from tests.rule.walk import Walk, WalkOnHost, ranked
from tests.runtimes import FIRST_ID, SECOND_ID

WAYS = [(name, way) for name, choice in CHOICES.items() for way in range(len(choice.ways))]
# These files matter only under one way of a choice. The others matter to the campaign as it begins.
WAY_THAT_USES_FILE = {
    "sub/local": ("cwd", 0),
    "fed": ("stdin", 0),
    "notes": ("inputs", 0),
    "built": ("program", 2),
    "helper.py": ("program", 4),
    "right": ("verify", 2),
}


@pytest.fixture(autouse=True)
def two_gpus(sanitizer, machine, use_cupti, request, monkeypatch):
    machine(gpus=2)
    if REAL_CUPTIS:  # without its headers the walk goes on, and each run under cupti is refused
        standin = request.getfixturevalue("standin")
        use_cupti(standin)
        monkeypatch.setenv("RULE_PLAYER", str(standin.player))
    for name in ("RULE_PROJECT", "RULE_LEDGER"):  # so that they are put back afterwards
        monkeypatch.setenv(name, "")


def test_the_walk_knows_every_key():
    known = {*BASE, *KEYS_OF_WALK}
    for choice in CHOICES.values():
        known.update(*choice.ways)
    assert set(KEYS) == known


@pytest.mark.parametrize("walks", [3, pytest.param(24, marks=pytest.mark.slow)])
def test_after_any_changes_the_answer_is_that_of_an_empty_folder_and_nothing_is_launched_twice(walks):
    take_walks(Walk, walks)


@pytest.mark.slow
def test_after_any_changes_a_host_gives_the_answer_of_a_local_run_in_an_empty_folder(ssh_hosts):
    ssh_hosts.add("box")
    take_walks(WalkOnHost, 4)


def take_walks(walk_class, count):
    limits = settings(
        max_examples=count,
        stateful_step_count=6,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(walk_class, settings=limits)


def test_a_fresh_search_ranks_what_it_has_measured_and_the_points_outside_its_values():
    walk = Walk()
    walk.begin([])
    walk.change_a_key(("search", None), [1, 2, 3, 4])
    walk.change_a_key(("search", 0), [2])
    walk.choose_other_values([1, 3, 4], as_points=False, fresh=True)
    assert len(walk.unchanged_points) == 3
    assert 2 in walk.unchanged_points


def test_a_new_reading_does_not_bring_back_a_point_that_lacks_a_pass():
    walk = Walk()
    walk.begin([])
    walk.project.values = [2]
    walk.change_two_keys(("profiler", 0), ("check", 0))
    assert walk.values_in(ranked(walk.store)) == [2]


def test_a_point_that_a_new_check_makes_wrong_keeps_its_repeats_and_is_not_ranked():
    walk = Walk()
    walk.begin([])
    walk.change_a_key(("repeats", 0), [1, 2])
    walk.change_a_key(("fail_if", 0), [1, 2])
    assert [(row["status"], row["repeats"]) for row in ranked(walk.store)] == [("ok", 2), ("wrong", 2)]


def test_retry_launches_a_point_that_a_new_check_has_made_wrong():
    walk = Walk()
    walk.begin([])
    walk.change_two_keys(("arrangement", 2), ("fail_if", 0))
    assert [line.split()[0] for line in walk.ledger.read_text().splitlines()] == ["2"]


@pytest.mark.usefixtures("standin")
def test_the_walk_gets_kernel_times_under_cupti():
    walk = Walk()
    walk.begin([])
    walk.change_a_key(("profiler", CHOICES["profiler"].ways.index({"profiler": "cupti"})), [1])
    times = [(row["profiler"], row["duration"]) for row in ranked(walk.store) if row["name"] == "second"]
    assert times == [("cupti", pytest.approx(700e-9))]


def test_a_confirmation_launches_and_changes_no_answer():
    walk = Walk()
    walk.begin([])
    walk.check_and_confirm(2, edits_first=False)
    assert walk.confirmation_launches


@pytest.mark.slow
@pytest.mark.parametrize(("name", "way"), WAYS)
def test_a_run_can_be_confirmed_under_each_key(name, way):
    walk = Walk()
    walk.begin([(name, way)])
    walk.check_and_confirm(2, edits_first=False)
    assert "--confirm" not in walk.confirmation_refusal


@pytest.mark.slow
@pytest.mark.parametrize(("name", "way"), WAYS)
def test_each_key_can_be_changed_and_changed_back(name, way):
    walk = Walk()
    walk.begin([])
    walk.change_a_key((name, way), [2, 3])
    walk.change_a_key((name, None), [1, 3])


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_each_file_can_be_edited_and_put_back(name):
    walk = Walk()
    walk.begin([WAY_THAT_USES_FILE.get(name, ("program", None))])
    walk.choose_other_values([1, 2], as_points=False, fresh=False)
    walk.edit_a_file(name, 2, [2, 3])
    walk.edit_a_file(name, 1, [1, 2])


@pytest.mark.slow
def test_a_file_that_the_static_function_imports_can_be_edited_and_put_back():
    walk = Walk()
    walk.begin([("program", 6)])
    walk.choose_other_values([2, 3, 4], as_points=False, fresh=False)
    walk.edit_a_file("helper.py", 2, [2, 3])
    assert [row["status"] for row in ranked(walk.store)][:2] == ["ok", "invalid"]
    walk.edit_a_file("helper.py", 1, [1, 3])
    walk.change_a_key(("program", 4), [3, 4])
    walk.change_a_key(("program", 6), [1, 2])


@pytest.mark.slow
def test_a_tag_can_be_moved_and_moved_back():
    walk = Walk()
    walk.begin([("container", 0)])
    walk.move_the_tag(FIRST_ID, [1, 2])
    walk.move_the_tag(SECOND_ID, [2, 3])
    assert walk.values_in(ranked(walk.store)) == [2, 3]
    walk.move_the_tag(FIRST_ID, [1])
    assert walk.values_in(ranked(walk.store)) == [1, 2]


@pytest.mark.slow
def test_a_derived_value_in_kernels_can_be_changed_and_changed_back():
    walk = Walk()
    way = CHOICES["profiler"].ways.index({"profiler": "nsys_ncu", "kernels": "second|k{offset}"})
    walk.begin([("profiler", way)])
    walk.change_a_key(("derive", 0), [1, 2])
    walk.change_a_key(("derive", None), [1, 3])
    walk.edit_the_parameters(adds=False)


@pytest.mark.slow
def test_the_keys_of_stale_records_are_not_among_a_winners_values():
    walk = Walk()
    walk.begin([])
    walk.run_in_shards(("records in a file", 0), [1, 2, 4], order=[1, 0])
    walk.import_logs(values=[1], label="", time=1)
