"""What is said round the table, or of a campaign, holds for every row that it speaks of."""

from pathlib import Path


def test_a_value_is_not_said_of_all_rows_if_a_wrong_point_has_another(cli, program):
    app = program('[ "$1" = 3 ] && echo "error 0.5" || echo "error 0.25"')
    words = ["params.n=1,2,3", r"capture.error=error (\S+)", "check=error < 0.3"]
    shared, _blank, headings, *_ = cli("run", *words, "--", app, "{n}", code=1).out.splitlines()
    assert "error" not in shared
    assert "error" in headings.split()


def test_a_column_that_only_names_the_rows_of_points_is_not_called_unused(cli):
    Path("named.yaml").write_text("command: echo {flag}\npoints: [{variant: old, flag: a}, {variant: new, flag: b}]")
    assert "unused" not in cli("plan", "named.yaml").err

    Path("same.yaml").write_text("command: echo {flag}\npoints: [{variant: old, flag: a}, {variant: new, flag: a}]")
    assert "'variant' is unused" in cli("plan", "same.yaml").err


def test_the_other_spellings_that_help_lists_for_show_work(cli):
    cli("run", "params.n=1,2,3", "--", "echo", "{n}")
    words = ["--metric", "duration", "--filter", "n < 3", "--sort", "n", "--reverse", "--min-max", "--format", "json"]
    rows = cli("show", "outputs/echo", *words).json()
    assert [row["n"] for row in rows] == [2, 1]
    assert "duration_max" in rows[0]


def test_a_capture_that_would_be_averaged_with_a_profilers_span_is_refused(cli):
    assert "Give your capture another name" in cli("plan", "capture.gpu_span=(.*)", "--", "true", code=2).err


def test_compare_does_not_set_a_users_formula_against_a_measured_metric_of_that_name(cli, program, machine):
    machine()
    app = program("echo KERNEL k 5")
    cli("run", "metrics=ipc", "--out", "measured", "--", app)
    cli("run", "derive.ipc=1 / duration", "passes=[summary]", "--out", "derived", "--", app)
    for sides in (("measured", "derived"), ("derived", "measured")):
        assert "cannot be compared" in cli("compare", *sides, "--metric", "ipc", code=2).err


def test_a_shard_says_that_its_closing_count_is_its_own(cli):
    words = ("params.n=range(8)", "--", "echo", "{n}")
    assert "This shard has" in cli("run", "shard=0/2", *words).err
    assert "\n8 points: 8 done" in cli("run", *words).err


def test_a_program_that_its_prefix_never_started_is_not_only_said_to_be_static(cli, program):
    messages = cli("run", "prefix=nice -n abc", "params.n=1", "--", program(), "{n}", code=1).err
    assert "or never started" in messages


def test_a_lower_budget_launches_nothing_and_the_earlier_points_stay_ranked(cli, program, launches):
    words = ("params.n=range(9)", "--out", "o", "--", program(), "{n}")
    cli("run", "search.budget=5", *words)
    assert len(launches()) == 5
    cli("run", "search.budget=2", *words)
    assert launches() == []
    rows = cli("show", "o", "--format", "json").json()
    assert len(rows) == 5
    assert not any("stale" in (row.get("flags") or "") for row in rows)
